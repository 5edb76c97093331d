groups:
  - name: toolrelay
    rules:
      - alert: ToolrelayNoWorker
        expr: absent(toolrelay_consuming == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is consuming. Run `toolrelay status`.

      # A worker that is stopping has calls in flight, and is not stuck.
      - alert: ToolrelayWorkerNotConsuming
        expr: toolrelay_consuming == 0 and toolrelay_calls_in_flight == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost the broker. Its log says why."

      # A series begins with its first call, which increase() cannot see. The second half finds it.
      - alert: ToolrelayOutcomeUnknown
        expr: |
          sum by (function) (
            increase(toolrelay_calls_total{outcome="outcome_unknown"}[15m]) > 0
            or (
              toolrelay_calls_total{outcome="outcome_unknown"} > 0
              unless last_over_time(toolrelay_calls_total{outcome="outcome_unknown"}[1h] offset 15m)
            )
          )
        labels: {severity: warning}
        annotations:
          summary: "A write by {{ $labels.function }} may or may not have taken effect. Check it at the API."

      # Left out are a model's mistakes, and an API's own refusals, such as a 404.
      - alert: ToolrelayCallsFailing
        expr: |
          sum by (function) (rate(toolrelay_calls_total{outcome=~"timeout|interrupted|unreachable|circuit_open|rate_limited|auth_failed|bad_response|expired|internal_error"}[5m]))
            / sum by (function) (rate(toolrelay_calls_total[5m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.function }} fail. Run `toolrelay report`."

      - alert: ToolrelayApiErrors
        expr: |
          sum by (function) (rate(toolrelay_calls_total{outcome=~"http_error|api_error"}[5m]))
            / sum by (function) (rate(toolrelay_calls_total[5m]))
            > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The API answers most calls to {{ $labels.function }} with an error. Check its key and its health."

      - alert: ToolrelayCallsSlow
        expr: histogram_quantile(0.95, sum by (function, le) (rate(toolrelay_call_duration_seconds_bucket[5m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty calls to {{ $labels.function }} takes over 10 s. Run `toolrelay report`."

      # A breaker lets a call through after each cooldown, so one scrape may find it closed.
      - alert: ToolrelayBreakerOpen
        expr: max by (function) (max_over_time(toolrelay_open_breakers[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The API of {{ $labels.function }} keeps failing, so its calls are not sent."

      - alert: ToolrelayFunctionsSwitchedOff
        expr: max(toolrelay_inactive_functions) > max(toolrelay_inactive_functions offset 1h)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More functions are inactive than an hour ago. Run `toolrelay check`.

  # These two need RabbitMQ's metrics, and a call queue whose name starts with tool_calls.
  - name: toolrelay-queues
    rules:
      # Parked messages count for their call queue.
      - alert: ToolrelayBacklog
        expr: |
          sum by (queue) (label_replace(
            max by (queue, source) (label_replace(
              rabbitmq_detailed_queue_messages_ready{queue=~"tool_calls.*", queue!~".*[.](dead|results|(replies|control)[.].*)"},
              "source", "$1", "queue", "(.*)"
            )),
            "queue", "$1", "source", "(.*)[.]waiting[.][0-9]+"
          )) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep waiting in {{ $labels.queue }}. Add workers, or find the slow or limited function."

      - alert: ToolrelayDeadMessages
        expr: max by (queue) (rabbitmq_detailed_queue_messages_ready{queue=~"tool_calls.*[.]dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} holds messages. Run `toolrelay dead list`."
