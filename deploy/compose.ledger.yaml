# Adds the ledger and the store: docker compose -f compose.yaml -f compose.ledger.yaml up -d
services:
  ledger:
    image: valkey/valkey:8.1
    # A record that is lost or evicted lets a write that is published again run a second time.
    command:
      - valkey-server
      - --requirepass
      - ${LEDGER_PASSWORD:?Put a password of letters and digits into .env}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${LEDGER_MEMORY:-1gb}
      - --maxmemory-policy
      - noeviction
    volumes:
      - ledger:/data
    restart: unless-stopped

  worker:
    environment:
      TOOLRELAY_LEDGER_URL: redis://:${LEDGER_PASSWORD:?Put a password of letters and digits into .env}@ledger/0
      TOOLRELAY_ENCRYPTION_KEY: ${ENCRYPTION_KEY:-}
    depends_on:
      ledger:
        condition: service_started

volumes:
  ledger:
