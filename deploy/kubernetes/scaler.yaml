apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: toolrelay
spec:
  scaleTargetRef:
    name: toolrelay
  # Never none: a worker declares the queue that is measured, and an agent should not wait for a pod to start.
  minReplicaCount: 2
  maxReplicaCount: 16
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A fleet that just keeps up has an empty queue too, so it shrinks by one worker at a time.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Pods, value: 1, periodSeconds: 120}
  triggers:
    - type: rabbitmq
      metadata:
        # The waiting queues exist only once a message was parked, and over AMQP a missing queue is an error.
        protocol: http
        useRegex: "true"
        # kustomization.yaml puts the call queue's name between the empty groups.
        queueName: '^()tool_calls()([.]waiting[.][0-9]+)?$'
        operation: sum
        excludeUnacknowledged: "true"
        mode: QueueLength
        value: "50" # Waiting messages for each worker.
      authenticationRef:
        name: toolrelay
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: toolrelay
spec:
  secretTargetRef:
    - {parameter: host, name: toolrelay-urls, key: management}
