# Needs the secret TWILIO_TOKEN, and the variables TWILIO_ACCOUNT and TWILIO_FROM.
api: twilio
baseUrl: "{{host}}/2010-04-01/Accounts/{{account}}"
auth:
  type: basic
  username: "{{account}}"
  password: "{{token}}"
parameters:
  - {name: host, type: string, env: TWILIO_URL, default: "https://api.twilio.com"}
  - {name: account, type: string, env: TWILIO_ACCOUNT}
  - {name: token, type: string, secret: TWILIO_TOKEN}
isActive: true
retryOn: [429]

functions:
  - name: sendSms
    description: Send a text message
    method: POST
    endpoint: /Messages.json
    headers:
      Content-Type: application/x-www-form-urlencoded
    body:
      From: "{{sender}}"
      To: "{{to}}"
      Body: "{{text}}"
    response:
      select: "{sid: sid, status: status}"
    parameters:
      - {name: sender, type: string, env: TWILIO_FROM}
      - name: to
        type: string
        required: true
        description: The phone number, with + and the country code
        schema: {pattern: '^\+[1-9][0-9]{6,14}$'}
      - {name: text, type: string, required: true, description: The message, schema: {maxLength: 1600}}
