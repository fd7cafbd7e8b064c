# The whole service: `docker compose up --build --wait`. Settings go in .env; docs/deployment.md explains them.
name: licensestream

x-service: &service
  restart: unless-stopped
  stop_grace_period: 30s
  logging:
    driver: local  # Rotates, which the default driver does not.

x-program: &program
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    LICENSESTREAM_KAFKA: kafka:19092
    LICENSESTREAM_DATABASE_URL: postgresql://licensestream@postgres:5432/licensestream
    PGPASSWORD: ${POSTGRES_PASSWORD:-licensestream}  # Outside the URL, it needs no escaping.
    LICENSESTREAM_METRICS_HOST: 0.0.0.0
    LICENSESTREAM_METRICS_PORT: "8471"
    # These may come from the shell as well as from .env.
    LICENSESTREAM_SINCE:
    LICENSESTREAM_NUGET_INDEX:
    LICENSESTREAM_NPM_REGISTRY:
    LICENSESTREAM_PYPI_INDEX:
    LICENSESTREAM_MAVEN_REPOSITORY:
    LICENSESTREAM_NPM_FEED:
    LICENSESTREAM_FOLLOW:
    LICENSESTREAM_SPDX_URL:
    LICENSESTREAM_FOLLOW_URLS:
    LICENSESTREAM_LICENSE_DB_SOURCE:
    LICENSESTREAM_TOKEN:

x-stage: &stage
  <<: [*service, *program]
  depends_on:
    migrate:
      condition: service_completed_successfully
  healthcheck:
    test:
      - CMD
      - python
      - -Ic
      - import http.client as h; c = h.HTTPConnection('127.0.0.1:8471'); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)
    interval: 15s
    timeout: 5s
    start_period: 60s

services:
  kafka:
    <<: *service
    image: apache/kafka:4.3.2
    environment:
      CLUSTER_ID: bGljZW5zZXN0cmVhbS0wMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STAGES
      KAFKA_LISTENERS: STAGES://:19092,HOST://:9092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: STAGES://kafka:19092,HOST://${KAFKA_BIND:-127.0.0.1}:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STAGES:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      # With no replica, a power cut would otherwise lose events that a cursor has passed.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
    ports:
      - ${KAFKA_BIND:-127.0.0.1}:${KAFKA_PORT:-9092}:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 30s  # Each check starts a JVM.
      timeout: 20s
      start_period: 10m  # Recovery after a crash reads the logs that were open.

  postgres:
    <<: *service
    image: postgres:17
    command: >-
      postgres -c max_connections=200 -c shared_buffers=256MB -c work_mem=16MB -c maintenance_work_mem=128MB
      -c random_page_cost=1.1 -c jit=off -c wal_compression=lz4 -c max_wal_size=2GB -c checkpoint_timeout=15min
      -c default_toast_compression=lz4
    shm_size: 256m
    environment:
      POSTGRES_USER: licensestream
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-licensestream}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums
    ports:
      - ${POSTGRES_BIND:-127.0.0.1}:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets a new volume up already answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, licensestream]
      interval: 5s
      start_period: 10m

  migrate:
    <<: *program
    command: migrate
    restart: "no"
    depends_on:
      kafka:
        condition: service_healthy
      postgres:
        condition: service_healthy

  produce-spdx:
    <<: *stage
    command: produce spdx

  produce-nuget:
    <<: *stage
    command: produce nuget

  produce-releases:
    <<: *stage
    command: produce releases

  produce-license-db:
    <<: *stage
    command: produce license-db
    profiles: [license-db]

  stream:
    <<: *stage
    command: stream

  sink:
    <<: *stage
    command: sink

  maintain:
    <<: *stage
    command: maintain

  serve:
    <<: *stage
    # The last flag wins: a port that is published beyond loopback needs LICENSESTREAM_TOKEN.
    command: serve --host 0.0.0.0 --port 8470 --allow-anonymous ${WEB_BIND:+--no-allow-anonymous}
    ports:
      - ${WEB_BIND:-127.0.0.1}:${WEB_PORT:-8470}:8470

volumes:
  kafka:
  postgres:
