# PostgreSQL → Debezium → Kafka → lakefeed → Iceberg on S3, to try things out: see docs/getting-started.md.
# The passwords are public, so every port is published on loopback only. `docker compose down -v` removes all data.
name: lakefeed

x-s3-account: &s3-account
  AWS_ACCESS_KEY_ID: lakefeed
  AWS_SECRET_ACCESS_KEY: lakefeed-example

x-health-check: &health-check {interval: 3s, timeout: 20s, retries: 40}

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      <<: *health-check
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s

  s3:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -s3
      - -ip=s3
      - -ip.bind=0.0.0.0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=100
    environment: *s3-account
    ports: ["127.0.0.1:8333:8333"]
    healthcheck:
      <<: *health-check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c, "echo s3.bucket.create -name lake | weed shell -master=s3:9333"]
    depends_on:
      s3: {condition: service_healthy}

  postgres:
    image: postgres:18
    command: [postgres, -c, wal_level=logical]
    environment: {POSTGRES_DB: shop, POSTGRES_PASSWORD: lakefeed-example}
    volumes: ["./deploy/compose/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro"]
    healthcheck:
      <<: *health-check
      # By TCP, which is closed while shop.sql runs.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]

  debezium:
    image: quay.io/debezium/connect:3.4
    entrypoint: [/kafka/bin/connect-standalone.sh, /example/worker.properties, /example/connector.properties]
    volumes: ["./deploy/compose:/example:ro"]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  lakefeed:
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [stream, -c, /etc/lakefeed/lakefeed.yaml, --listen, "0.0.0.0:8080"]
    environment:
      <<: *s3-account
      LAKEFEED_TOKEN: ${LAKEFEED_TOKEN:-lakefeed-example-token}
    volumes: ["./deploy/compose/lakefeed.yaml:/etc/lakefeed/lakefeed.yaml:ro"]
    ports: ["127.0.0.1:8080:8080"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1g
    stop_grace_period: 1m
    restart: on-failure
    depends_on:
      kafka: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
