# Kafka, Redis, the three services, Prometheus and Grafana on one machine. See docs/running/deploying.md.
#
# It needs D3CAS_API_TOKEN, D3CAS_READ_TOKEN, D3CAS_REDIS_PASSWORD and GRAFANA_PASSWORD, from your shell or .env.
#
#   docker compose --profile demo up --build     with a generated stream
#   docker compose up --scale worker=4           for your own points

x-settings: &settings
  D3CAS_KAFKA: kafka:19092
  D3CAS_REDIS: redis://redis:6379/0
  D3CAS_REDIS_PASSWORD: &redis-password ${D3CAS_REDIS_PASSWORD:?choose a password for Redis, as docs/running/deploying.md shows}
  D3CAS_API_TOKEN: ${D3CAS_API_TOKEN:?choose a token for the API, as docs/running/deploying.md shows}
  D3CAS_READ_TOKEN: &read-token ${D3CAS_READ_TOKEN:?choose a token for Prometheus and Grafana, as docs/running/deploying.md shows}
  # These come from your shell or .env; an empty one keeps its default.
  D3CAS_ALLOWED_ORIGINS: ${D3CAS_ALLOWED_ORIGINS:-}
  D3CAS_NAME: ${D3CAS_NAME:-}
  D3CAS_FIELDS: ${D3CAS_FIELDS-x,y}
  D3CAS_DIMENSIONS: ${D3CAS_DIMENSIONS:-}
  D3CAS_LAT: ${D3CAS_LAT:-}
  D3CAS_LON: ${D3CAS_LON:-}
  D3CAS_TEXT: ${D3CAS_TEXT:-}
  D3CAS_TIME: ${D3CAS_TIME:-}
  D3CAS_ID: ${D3CAS_ID:-}
  D3CAS_KEEP: ${D3CAS_KEEP:-}
  D3CAS_WHERE: ${D3CAS_WHERE:-}
  D3CAS_WEIGHT: ${D3CAS_WEIGHT:-}
  D3CAS_GROUP_BY: ${D3CAS_GROUP_BY:-}
  D3CAS_MAX_GROUPS: ${D3CAS_MAX_GROUPS:-}
  D3CAS_ASSIGNMENTS: ${D3CAS_ASSIGNMENTS:-}
  D3CAS_DATE_ORDER: ${D3CAS_DATE_ORDER:-}
  D3CAS_METRIC: ${D3CAS_METRIC:-}
  D3CAS_EPS: ${D3CAS_EPS:-}
  D3CAS_MIN_WEIGHT: ${D3CAS_MIN_WEIGHT:-}
  D3CAS_HALF_LIFE: ${D3CAS_HALF_LIFE:-}
  D3CAS_SCALE: ${D3CAS_SCALE:-}
  D3CAS_RADIUS: ${D3CAS_RADIUS:-}
  D3CAS_MAX_MICRO_CLUSTERS: ${D3CAS_MAX_MICRO_CLUSTERS:-}
  D3CAS_INTERVAL: ${D3CAS_INTERVAL:-}
  D3CAS_RETENTION: ${D3CAS_RETENTION:-}
  D3CAS_COUNT_BY: ${D3CAS_COUNT_BY:-}
  D3CAS_BUCKET: ${D3CAS_BUCKET:-}
  D3CAS_ALERT_RATE: ${D3CAS_ALERT_RATE:-}
  D3CAS_SEARCHABLE: ${D3CAS_SEARCHABLE:-}
  D3CAS_LOG_LEVEL: ${D3CAS_LOG_LEVEL:-}

x-timing: &timing
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 2m

# No depends_on: each service waits for Kafka and Redis by itself.
x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    <<: *timing
    test:
      - CMD
      - python
      - -c
      - >-
        import http.client;
        service = http.client.HTTPConnection("127.0.0.1:8000");
        service.request("GET", "/readyz");
        raise SystemExit(service.getresponse().status != 200)

services:
  kafka:
    image: apache/kafka:4.2.2 # later ones can leave a transaction open: see docs/guarantees.md
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # CLIENT is for producers on the host, INTERNAL for the containers.
      KAFKA_LISTENERS: CLIENT://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: CLIENT://127.0.0.1:${KAFKA_HOST_PORT:-9092},INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # Otherwise an early producer would create the input topic, with one partition for all workers.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    ports: ["127.0.0.1:${KAFKA_HOST_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *timing
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/19092"]

  redis:
    image: redis:8.10.1
    restart: unless-stopped
    command:
      [redis-server, --requirepass, *redis-password, --appendonly, "yes", --appendfsync, always,
       --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: *redis-password  # for the health check
    volumes: ["redis:/data"]
    healthcheck:
      <<: *timing
      test: [CMD, redis-cli, -e, -u, "redis://127.0.0.1:6379", ping]

  worker:
    <<: *service
    command: [d3cas, worker, --metrics-port, "8000", --host, "0.0.0.0"]
    deploy:
      replicas: 2

  master:
    <<: *service
    command: [d3cas, master, --metrics-port, "8000", --host, "0.0.0.0"]
    environment:
      <<: *settings
      D3CAS_WEBHOOK: ${D3CAS_WEBHOOK:-}
      D3CAS_WEBHOOK_EVENTS: ${D3CAS_WEBHOOK_EVENTS:-}

  api:
    <<: *service
    command: [d3cas, api, --port, "8000", --host, "0.0.0.0"]
    ports: ["127.0.0.1:${API_HOST_PORT:-8000}:8000"]

  producer:
    <<: *service
    profiles: [demo]
    command: [d3cas, generate, --to, kafka]
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.13.5
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      D3CAS_READ_TOKEN: *read-token
    # Prometheus takes a token from a file, and not from its environment.
    entrypoint: [sh, -c, 'printenv D3CAS_READ_TOKEN >/tmp/read-token && exec prometheus "$$@"', prometheus]
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:${PROMETHEUS_HOST_PORT:-9090}:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:13.4.1
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      D3CAS_READ_TOKEN: *read-token
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana, as docs/running/deploying.md shows}
      GF_PLUGINS_PREINSTALL_SYNC: yesoreyeram-infinity-datasource@3.11.1
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/d3cas-clusters.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_HOST_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  kafka:
  redis:
  prometheus:
  grafana:
