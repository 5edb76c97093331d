# Needs the secret STRIPE_KEY.
api: stripe
baseUrl: "{{host}}/v1"
headers:
  Authorization: Bearer {{key}}
parameters:
  - {name: host, type: string, env: STRIPE_URL, default: "https://api.stripe.com"}
  - {name: key, type: string, secret: STRIPE_KEY}
isActive: true
tags: [stripe]
rateLimit: {requests: 100}

functions:
  - name: refundPayment
    description: Refund a payment, in full or in part
    tags: [money]
    method: POST
    endpoint: /refunds
    headers:
      Content-Type: application/x-www-form-urlencoded
    body:
      payment_intent: "{{paymentIntent}}"
      amount: "{{amount}}"
      reason: "{{reason}}"
      metadata:
        ticket: "{{ticket}}"
    # Stripe deduplicates on this header, so the refund can be retried safely.
    idempotencyHeader: Idempotency-Key
    # A full refund has no amount. The query is then not false, so it needs approval too.
    approval:
      when: amount > `5000`
    response:
      select: "{id: id, amount: amount, currency: currency, status: status}"
    parameters:
      - {name: paymentIntent, type: string, required: true, description: "The payment's id, which starts with pi_"}
      - {name: amount, type: integer, minimum: 1, description: In cents. Leave it out to refund all that is left}
      - {name: reason, type: string, enum: [duplicate, fraudulent, requested_by_customer]}
      - {name: ticket, type: string, description: The support ticket that asked for it}

  - name: listPayments
    description: List a customer's payments, newest first
    method: GET
    endpoint: /payment_intents?limit=100&customer={{customer}}&starting_after={{after}}
    pagination:
      type: cursor
      items: "data[].{id: id, amount: amount, currency: currency, status: status}"
      next: has_more && data[-1].id
      parameter: after
      maxPages: 2
    parameters:
      - {name: customer, type: string, required: true, description: "The customer's id, which starts with cus_"}
      - {name: after, type: string, description: "The `next` of an earlier result, to go on from there"}
