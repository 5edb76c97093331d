# Needs the secret SLACK_TOKEN: a bot token with the scope chat:write.
name: postSlackMessage
description: Post a message to a Slack channel
isActive: true
method: POST
endpoint: "{{baseUrl}}/api/chat.postMessage"
headers:
  Authorization: Bearer {{token}}
  Content-Type: application/json; charset=utf-8
body:
  channel: "{{channel}}"
  text: "{{text}}"
  thread_ts: "{{thread}}"
# Slack reports a failure inside a 200, and has posted nothing when it answers 429.
response:
  doubtWhen: "contains(['internal_error', 'fatal_error'], error) && error"  # Slack may have acted all the same.
  errorWhen: "!ok && error"
  select: "{channel: channel, ts: ts}"
retryOn: [429]
rateLimit: {requests: 1, per: 1}
parameters:
  - {name: baseUrl, type: string, env: SLACK_URL, default: "https://slack.com"}
  - {name: token, type: string, secret: SLACK_TOKEN}
  - {name: channel, type: string, required: true, description: The channel's id}
  - {name: text, type: string, required: true, description: The message}
  - {name: thread, type: string, description: The `ts` of the message to reply to}
