- name: pay
  isActive: true
  method: POST
  endpoint: "{{base}}/payments"
  idempotencyHeader: Idempotency-Key
  body: {amount: "{{amount}}", currency: "{{currency}}", account: "{{account}}", note: "{{note}}", data: "{{data}}"}
  parameters:
    - {name: base, type: string, env: SHOP_URL}
    - {name: amount, type: number, required: true}
    - {name: currency, type: string, default: EUR}
    - {name: account, type: integer}
    - {name: note, type: string}
    - {name: data, type: object}
- name: payForTenant
  isActive: true
  method: POST
  endpoint: "{{base}}/payments"
  idempotencyHeader: Idempotency-Key
  headers: {X-Api-Key: "{{key}}", X-User-Token: "{{token}}"}
  body: {user: "{{user}}", region: "{{region}}"}
  parameters:
    - {name: base, type: string, env: SHOP_URL}
    - {name: key, type: string, secret: "SHOP_KEY_{{tenant}}"}
    - {name: token, type: string, context: token}
    - {name: user, type: integer, context: user, sensitive: false}
    - {name: region, type: string, context: region, sensitive: false, default: north}
