# Two servers on one PostgreSQL. This project's tests do not start it: see docs/postgresql.md.
name: hardwon

x-server: &server
  build: .
  command: [serve, --host, 0.0.0.0, --allow-host, one, --allow-host, two]
  environment:
    HARDWON_STORE: postgresql://hardwon@database/hardwon
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    HARDWON_TOKEN: ${HARDWON_TOKEN:?make a token with openssl rand -hex 24}
    HARDWON_UPSTREAM: ${HARDWON_UPSTREAM:-}
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 15s # a server takes up to 10 to finish its requests
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  one:
    <<: *server
    ports: ["127.0.0.1:8765:8765"]
  two:
    <<: *server
    ports: ["127.0.0.1:8766:8765"]
  database:
    image: pgvector/pgvector:0.8.1-pg18
    environment:
      POSTGRES_USER: hardwon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["data:/var/lib/postgresql"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, which the server that only sets up a new volume does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hardwon]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
