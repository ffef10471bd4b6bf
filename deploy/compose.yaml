# A cluster behind a load balancer at http://127.0.0.1:8765. See docs/cluster.md.
name: pulsegate

services:
  balancer:
    image: haproxy:3.2
    ports: ["127.0.0.1:8765:8765"]
    configs:
      - {source: balancer, target: /usr/local/etc/haproxy/haproxy.cfg}
    depends_on: [gateway]
    restart: unless-stopped

  gateway:
    build: ..
    deploy: {replicas: 2}
    environment:
      GATEWAY_CONFIG: /etc/pulsegate/gateway.yaml
      GATEWAY_TOKEN: ${GATEWAY_TOKEN:?set it to a long random string}
      POSTGRES_PASSWORD: &postgres-password ${POSTGRES_PASSWORD:?set it to random letters and digits}
      NATS_TOKEN: &nats-token ${NATS_TOKEN:?set it to random letters and digits}
      # Passed on if they are set. Without them the demo answers.
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      OPENAI_MODEL:
    configs:
      - {source: gateway, target: /etc/pulsegate/gateway.yaml}
    volumes:
      - workspaces:/var/lib/pulsegate/workspaces
    depends_on:
      postgres: {condition: service_healthy}
      nats: {condition: service_started}
    cap_drop: [ALL] # the sandbox needs none
    security_opt: [no-new-privileges=true]
    pids_limit: 16384
    stop_grace_period: 15s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: pulsegate
      POSTGRES_PASSWORD: *postgres-password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pulsegate]
      interval: 2s
      retries: 30
    restart: unless-stopped

  nats:
    image: nats:2
    command: [--auth, *nats-token]
    restart: unless-stopped

configs:
  gateway:
    content: |
      listen: 0.0.0.0:8765
      data_dir: /var/lib/pulsegate
      cluster:
        postgres: postgres://pulsegate:$${POSTGRES_PASSWORD}@postgres/pulsegate?sslmode=disable
        nats: nats://$${NATS_TOKEN}@nats:4222
  balancer:
    content: |
      resolvers docker
        parse-resolv-conf
      listen pulsegate
        mode http
        bind :8765
        balance leastconn
        option redispatch
        option httpchk GET /ready
        timeout connect 2s
        timeout http-request 10s
        timeout client 10m
        timeout server 10m
        server-template node 16 gateway:8765 check inter 1s resolvers docker init-addr none

volumes:
  postgres:
  workspaces:
