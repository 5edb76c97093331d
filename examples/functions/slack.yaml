# Needs the secret SLACK_TOKEN: a bot token with the scope chat:write.
api: slack
baseUrl: "{{host}}/api"
headers:
  Authorization: Bearer {{token}}
parameters:
  - {name: host, type: string, env: SLACK_URL, default: "https://slack.com"}
  - {name: token, type: string, secret: SLACK_TOKEN}
isActive: true
# Slack reports a failure inside a 200, and has done nothing when it answers 429.
response:
  doubtWhen: "contains(['internal_error', 'fatal_error'], error) && error"  # Slack may have acted all the same.
  errorWhen: "!ok && error"
retryOn: [429]

functions:
  - name: postSlackMessage
    description: Post a message to a Slack channel
    method: POST
    endpoint: /chat.postMessage
    headers:
      Content-Type: application/json; charset=utf-8
    body:
      channel: "{{channel}}"
      text: "{{text}}"
      thread_ts: "{{thread}}"
    response:
      select: "{channel: channel, ts: ts}"
    rateLimit: {requests: 1, per: 1}
    parameters:
      - {name: channel, type: string, required: true, description: The channel's id}
      - {name: text, type: string, required: true, description: The message}
      - {name: thread, type: string, description: The `ts` of the message to reply to}
