# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: a fleet that loses its broker, and a worker that is only stopping
    interval: 1m
    input_series:
      - {series: 'toolrelay_consuming{instance="a"}', values: 1+0x9 0+0x20}
      - {series: 'toolrelay_calls_in_flight{instance="a"}', values: 0+0x30}
      - {series: 'toolrelay_consuming{instance="b"}', values: 0+0x30}
      - {series: 'toolrelay_calls_in_flight{instance="b"}', values: 1+0x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: ToolrelayNoWorker}
      - {eval_time: 14m, alertname: ToolrelayWorkerNotConsuming}
      - eval_time: 13m
        alertname: ToolrelayNoWorker
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No worker is consuming. Run `toolrelay status`.}
      - eval_time: 16m
        alertname: ToolrelayWorkerNotConsuming
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a has lost the broker. Its log says why.}

  - name: the very first write in doubt, and a later one
    interval: 1m
    input_series:
      - {series: 'toolrelay_calls_total{function="refund",outcome="outcome_unknown"}', values: _x20 1+0x39 2+0x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: ToolrelayOutcomeUnknown}
      - eval_time: 22m
        alertname: ToolrelayOutcomeUnknown
        exp_alerts: &in-doubt
          - exp_labels: {severity: warning, function: refund}
            exp_annotations: {summary: A write by refund may or may not have taken effect. Check it at the API.}
      - {eval_time: 50m, alertname: ToolrelayOutcomeUnknown}
      - {eval_time: 62m, alertname: ToolrelayOutcomeUnknown, exp_alerts: *in-doubt}

  - name: failures, but not a model's mistakes or a few 404s
    interval: 1m
    input_series:
      - {series: 'toolrelay_calls_total{function="search",outcome="ok"}', values: 0+90x20}
      - {series: 'toolrelay_calls_total{function="search",outcome="timeout"}', values: 0+10x20}
      - {series: 'toolrelay_calls_total{function="lookUp",outcome="ok"}', values: 0+50x20}
      - {series: 'toolrelay_calls_total{function="lookUp",outcome="invalid_arguments"}', values: 0+30x20}
      - {series: 'toolrelay_calls_total{function="lookUp",outcome="http_error"}', values: 0+20x20}
      - {series: 'toolrelay_calls_total{function="oldKey",outcome="http_error"}', values: 0+5x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: ToolrelayCallsFailing}
      - eval_time: 15m
        alertname: ToolrelayCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, function: search}
            exp_annotations: {summary: 10% of the calls to search fail. Run `toolrelay report`.}
      - eval_time: 15m
        alertname: ToolrelayApiErrors
        exp_alerts:
          - exp_labels: {severity: warning, function: oldKey}
            exp_annotations: {summary: The API answers most calls to oldKey with an error. Check its key and its health.}

  - name: a slow function beside a quick one
    interval: 1m
    input_series:
      - {series: 'toolrelay_call_duration_seconds_bucket{function="slow",le="10.0"}', values: 0+8x20}
      - {series: 'toolrelay_call_duration_seconds_bucket{function="slow",le="30.0"}', values: 0+10x20}
      - {series: 'toolrelay_call_duration_seconds_bucket{function="slow",le="+Inf"}', values: 0+10x20}
      - {series: 'toolrelay_call_duration_seconds_bucket{function="quick",le="10.0"}', values: 0+10x20}
      - {series: 'toolrelay_call_duration_seconds_bucket{function="quick",le="+Inf"}', values: 0+10x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: ToolrelayCallsSlow
        exp_alerts:
          - exp_labels: {severity: warning, function: slow}
            exp_annotations: {summary: One in twenty calls to slow takes over 10 s. Run `toolrelay report`.}

  - name: a breaker that keeps opening, and one that opened once
    interval: 1m
    input_series:
      - {series: 'toolrelay_open_breakers{function="down"}', values: 1 1 0 1 1 0 1 1}
      - {series: 'toolrelay_open_breakers{function="blip"}', values: 1 0+0x6}
    alert_rule_test:
      - eval_time: 7m
        alertname: ToolrelayBreakerOpen
        exp_alerts:
          - exp_labels: {severity: warning, function: down}
            exp_annotations: {summary: "The API of down keeps failing, so its calls are not sent."}

  - name: a function that goes inactive, beside two that always were
    interval: 1m
    input_series:
      - {series: toolrelay_inactive_functions, values: 2+0x69 3+0x20}
    alert_rule_test:
      - {eval_time: 69m, alertname: ToolrelayFunctionsSwitchedOff}
      - eval_time: 76m
        alertname: ToolrelayFunctionsSwitchedOff
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: More functions are inactive than an hour ago. Run `toolrelay check`.}

  - name: waiting calls and dead messages, but not unread results
    interval: 1m
    input_series:
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls"}', values: 500+0x20}
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls.results"}', values: 500+0x20}
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls.replies.5f3a"}', values: 500+0x20}
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls.dead"}', values: 0+0x9 1+0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: ToolrelayDeadMessages}
      - eval_time: 16m
        alertname: ToolrelayBacklog
        exp_alerts:
          - exp_labels: {severity: warning, queue: tool_calls}
            exp_annotations: {summary: "Calls keep waiting in tool_calls. Add workers, or find the slow or limited function."}
      - eval_time: 16m
        alertname: ToolrelayDeadMessages
        exp_alerts:
          - exp_labels: {severity: warning, queue: tool_calls.dead}
            exp_annotations: {summary: tool_calls.dead holds messages. Run `toolrelay dead list`.}

  - name: parked messages, which pass the limit only together
    interval: 1m
    input_series:
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls"}', values: 10+0x30}
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls.waiting.0"}', values: 50+0x30}
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls.waiting.7"}', values: 0+0x14 50+0x15}
      - {series: 'rabbitmq_detailed_queue_messages_ready{queue="tool_calls.control.5f3a"}', values: 500+0x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: ToolrelayBacklog}
      - eval_time: 26m
        alertname: ToolrelayBacklog
        exp_alerts:
          - exp_labels: {severity: warning, queue: tool_calls}
            exp_annotations: {summary: "Calls keep waiting in tool_calls. Add workers, or find the slow or limited function."}
