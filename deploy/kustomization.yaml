apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/deployment.yaml
  - kubernetes/disruption-budget.yaml
  - kubernetes/scaler.yaml # Needs KEDA.

images:
  - name: toolrelay
    newName: toolrelay # Where you pushed it.
    newTag: 0.1.0

configMapGenerator:
  - name: toolrelay-functions
    files:
      - functions/store.yaml
    options:
      # Workers reload their functions, so a change needs no new pods.
      disableNameSuffixHash: true
  - name: toolrelay-settings
    literals:
      - TOOLRELAY_QUEUE=tool_calls
      - TOOLRELAY_CONCURRENCY=256

replacements:
  - source: {kind: ConfigMap, name: toolrelay-settings, fieldPath: data.TOOLRELAY_QUEUE}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.queueName]
        options: {delimiter: "()", index: 1}
