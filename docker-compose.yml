name: semiblind

x-connection: &connection
  SEMIBLIND_BOOTSTRAP_SERVERS: kafka:19092

x-logging: &logging
  driver: local

x-service: &service
  build: .
  user: "10001"
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  cap_drop: [ALL]
  logging: *logging
  environment: *connection
  depends_on:
    kafka: {condition: service_healthy}

x-healthcheck: &healthcheck
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 60s

x-worker: &worker
  <<: *service
  environment:
    <<: *connection
    SEMIBLIND_HTTP_HOST: 0.0.0.0
    SEMIBLIND_HTTP_PORT: "8060"
  # Docker picks the host's port, so that workers can be scaled: `docker compose port beams 8060`.
  ports: ["127.0.0.1::8060"]
  healthcheck:
    <<: *healthcheck
    test:
      - CMD
      - python
      - -c
      - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8060/readyz", timeout=4)

services:
  kafka:
    image: apache/kafka:4.1.1
    user: appuser
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic made by a client's first write would have one partition, and no compaction.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      # Workers save their state in transactions, whose log would otherwise want three brokers.
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # The emulators never stop, so cap each partition. State and samples do not expire.
      KAFKA_LOG_RETENTION_BYTES: "268435456"
      KAFKA_LOG_SEGMENT_BYTES: "67108864"
    healthcheck:
      test:
        - CMD
        - /opt/kafka/bin/kafka-broker-api-versions.sh
        - --bootstrap-server
        - kafka:19092
      interval: 15s
      timeout: 20s
      retries: 5
      start_period: 90s

  decoupling:
    <<: *worker
    command: [semiblind, run, decoupling]

  beams:
    <<: *worker
    command: [semiblind, run, beams]

  decoupling-emulator:
    <<: *service
    command: [semiblind, emulate, decoupling, --scenario, demo-acting]
    depends_on:
      decoupling: {condition: service_healthy}

  beams-emulator:
    <<: *service
    command: [semiblind, emulate, beams, --scenario, demo-acting]
    depends_on:
      beams: {condition: service_healthy}

  dashboard:
    <<: *service
    command: [semiblind, dashboard]
    environment:
      <<: *connection
      SEMIBLIND_DASHBOARD_HOST: 0.0.0.0
      SEMIBLIND_DASHBOARD_PORT: "8050"
    ports: ["127.0.0.1:8050:8050"]
    healthcheck:
      <<: *healthcheck
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8050/readyz", timeout=4)

volumes:
  kafka:
