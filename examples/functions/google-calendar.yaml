# Acts as the message's user, once that user has connected: toolrelay connect google-calendar --actor user=ada
# Needs the secret GOOGLE_CLIENT_SECRET and the variable GOOGLE_CLIENT_ID.
api: google-calendar
baseUrl: "{{host}}/calendar/v3"
auth:
  type: connection
  authorizeUrl: https://accounts.google.com/o/oauth2/v2/auth
  tokenUrl: "{{tokenHost}}/token"
  clientId: "{{clientId}}"
  clientSecret: "{{clientSecret}}"
  clientAuth: body
  scopes: [https://www.googleapis.com/auth/calendar.events]
  # Without these, Google gives no refresh token, or only the first time.
  params: {access_type: offline, prompt: consent}
parameters:
  - {name: host, type: string, env: GOOGLE_URL, default: "https://www.googleapis.com"}
  - {name: tokenHost, type: string, env: GOOGLE_OAUTH_URL, default: "https://oauth2.googleapis.com"}
  - {name: clientId, type: string, env: GOOGLE_CLIENT_ID}
  - {name: clientSecret, type: string, secret: GOOGLE_CLIENT_SECRET}
isActive: true

functions:
  - name: listEvents
    description: List the user's calendar events between two times
    method: GET
    endpoint: /calendars/{{calendar}}/events?singleEvents=true&orderBy=startTime&timeMin={{from}}&timeMax={{until}}&pageToken={{page}}
    pagination:
      type: cursor
      items: "items[].{id: id, summary: summary, start: start, end: end}"
      next: nextPageToken
      parameter: page
    parameters:
      - {name: calendar, type: string, default: primary, description: The calendar's id}
      - {name: from, type: string, required: true, description: "RFC 3339, as in 2027-03-01T00:00:00+01:00"}
      - {name: until, type: string, required: true, description: RFC 3339}
      - {name: page, type: string, description: "The `next` of an earlier result, to go on from there"}

  - name: createEvent
    description: Add an event to the user's calendar
    method: POST
    endpoint: /calendars/primary/events
    body:
      summary: "{{title}}"
      start: {dateTime: "{{start}}"}
      end: {dateTime: "{{end}}"}
    response:
      select: "{id: id, link: htmlLink}"
    parameters:
      - {name: title, type: string, required: true, description: What the event is}
      - {name: start, type: string, required: true, description: "RFC 3339, as in 2027-03-01T09:00:00+01:00"}
      - {name: end, type: string, required: true, description: RFC 3339}
