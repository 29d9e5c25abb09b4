# Kafka, Neo4j and one container for each role. Set NEO4J_PASSWORD and WAKELINE_TOKEN first: see docs/guides/servers.md.
name: wakeline

x-environment: &environment
  WAKELINE_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
  WAKELINE_NEO4J__URI: bolt://neo4j:7687
  WAKELINE_NEO4J__PASSWORD: ${NEO4J_PASSWORD:?choose a password of 8 or more letters and digits}

x-role: &role
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  # Settings beyond the ones here, as WAKELINE_<SECTION>__<KEY> lines.
  env_file: [{path: wakeline.env, required: false}]
  environment: *environment
  # A role creates /tmp/ready once it works. In memory, the file doesn't outlive a restart.
  tmpfs: [/tmp]
  healthcheck: {test: [CMD, test, -e, /tmp/ready], interval: 5s, start_period: 2m}
  depends_on:
    kafka: {condition: service_healthy}
    neo4j: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_RETENTION_MINUTES: 5256000  # ten years: by default, a stack stopped for a week forgets its groups
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_HEAP_OPTS: -Xmx512m
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "127.0.0.1:19092", --list]
      interval: 30s
      timeout: 20s
      start_period: 2m

  neo4j:
    image: neo4j:5.26.30-community
    restart: unless-stopped
    stop_grace_period: 1m
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password of 8 or more letters and digits}
      NEO4J_server_memory_heap_max__size: 1g
      NEO4J_server_memory_pagecache_size: 512m
      NEO4J_db_relationship__grouping__threshold: "10"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:7474"]
      interval: 10s
      start_period: 2m

  stream:
    <<: *role
    command: [run, stream]
    volumes: ["cache:/var/lib/wakeline"]

  graph-sink:
    <<: *role
    command: [run, graph-sink]
    volumes: ["cache:/var/lib/wakeline"]

  alert-sink:
    <<: *role
    command: [run, alert-sink]

  api:
    <<: *role
    command: [run, api]
    ports: ["127.0.0.1:8420:8420"]
    environment:
      <<: *environment
      WAKELINE_HTTP__HOST: 0.0.0.0
      WAKELINE_HTTP__PORT: 8420
      WAKELINE_HTTP__TOKEN: ${WAKELINE_TOKEN:?choose a long random token for the HTTP API}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/health', timeout=5)"]
      interval: 10s
      start_period: 2m

  delta-watch:
    <<: *role
    command: [run, delta-watch]
    profiles: [delta]
    volumes: ["delta-cursors:/var/lib/wakeline"]

  forward:
    <<: *role
    command: [run, forward]
    profiles: [forward]

  catalog-watch:
    <<: *role
    command: [run, catalog-watch]
    profiles: [catalog]
    volumes: ["catalog-snapshots:/var/lib/wakeline"]

volumes:
  kafka:
  neo4j:
  cache:
  delta-cursors:
  catalog-snapshots:
