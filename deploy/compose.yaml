# Start with deploy/compose.sh, which makes the passwords. See docs/reference/deploy.md.
name: kernflow

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-client: &client
  <<: *confined
  image: ${KERNFLOW_IMAGE:-kernflow:local}
  pull_policy: never
  tmpfs: [/tmp]
  depends_on:
    nats: {condition: service_healthy}

# These run as the caller, so that the files they write are the caller's.
x-with-files: &with-files
  <<: *client
  user: ${KERNFLOW_USER:?use deploy/compose.sh, or set it to your uid:gid}
  working_dir: /in
  volumes:
    - ${KERNFLOW_IN:-../testdata}:/in:ro
    - ${KERNFLOW_OUT:-./out}:/out

x-admin: &admin
  NATS_URL: nats://nats:4222
  NATS_USER: admin
  NATS_PASSWORD: ${KERNFLOW_ADMIN_PASSWORD:?use deploy/compose.sh}

services:
  nats:
    <<: *confined
    image: nats:2.15-alpine
    command: [--config, /etc/kernflow/single.conf]
    # The server parses these as configuration; the inner quotes keep them text.
    environment:
      ADMIN_PASSWORD: '"${KERNFLOW_ADMIN_PASSWORD:?use deploy/compose.sh}"'
      WORKER_PASSWORD: '"${KERNFLOW_WORKER_PASSWORD:?use deploy/compose.sh}"'
      INGEST_PASSWORD: '"${KERNFLOW_INGEST_PASSWORD:?use deploy/compose.sh}"'
      SINK_PASSWORD: '"${KERNFLOW_SINK_PASSWORD:?use deploy/compose.sh}"'
    # To read the configuration whatever its owner and mode on the host.
    cap_add: [DAC_OVERRIDE]
    volumes:
      - ./nats:/etc/kernflow:ro
      - store:/data
    ports: ["127.0.0.1:${KERNFLOW_PORT-4222}:4222"]
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

  worker:
    <<: *client
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [worker, --http, "0.0.0.0:9100"]
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: worker
      NATS_PASSWORD: ${KERNFLOW_WORKER_PASSWORD}
    cpus: ${KERNFLOW_WORKER_CPUS:-1}
    mem_limit: ${KERNFLOW_WORKER_MEMORY:-2g}
    healthcheck:
      test: [CMD, /kernflow, health, "127.0.0.1:9100"]
      interval: 3s
    # Longer than the worker's --grace.
    stop_grace_period: 70s
    restart: unless-stopped

  page:
    <<: *client
    command: [watch, --http, "0.0.0.0:4280"]
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: sink
      NATS_PASSWORD: ${KERNFLOW_SINK_PASSWORD}
      KERNFLOW_PAGE_PASSWORD: ${KERNFLOW_PAGE_PASSWORD:-}
    ports: ["127.0.0.1:${KERNFLOW_PAGE_PORT-4280}:4280"]
    depends_on:
      worker: {condition: service_started}
    restart: unless-stopped

  # A plant's file, with its sources and destinations. It works too, beside the workers.
  plant:
    <<: *with-files
    profiles: [plant]
    command: [up, /plant/kernflow.yaml, --server, "nats://nats:4222", --store, /out/kernflow-store, --http, "127.0.0.1:9100"]
    environment: *admin
    env_file: [{path: "${KERNFLOW_PLANT:-./plant}/.env", required: false}]
    volumes:
      - ${KERNFLOW_PLANT:-./plant}:/plant
      - ${KERNFLOW_IN:-../testdata}:/in:ro
      - ${KERNFLOW_OUT:-./out}:/out
    depends_on:
      nats: {condition: service_healthy}
      worker: {condition: service_started}
    healthcheck:
      test: [CMD, /kernflow, health, "127.0.0.1:9100"]
      interval: 10s
    stop_grace_period: 70s
    restart: unless-stopped

  # Any command, as the administrator: deploy/compose.sh run --rm kernflow status
  kernflow:
    <<: *with-files
    profiles: [tools]
    environment: *admin

  fit:
    <<: *with-files
    profiles: [demo, connections]
    command: fit ${KERNFLOW_FIT:-lwlr --samples tutorial.csv --target y --bandwidth 0.5} --out /out/${KERNFLOW_MODEL:-demo}.kfm
    network_mode: none
    depends_on: {}

  push:
    <<: *with-files
    profiles: [demo, connections]
    command: model push ${KERNFLOW_MODEL:-demo} /out/${KERNFLOW_MODEL:-demo}.kfm
    environment: *admin
    depends_on:
      nats: {condition: service_healthy}
      fit: {condition: service_completed_successfully}

  ingest:
    <<: *with-files
    profiles: [demo]
    command: [ingest, --model, "${KERNFLOW_MODEL:-demo}", --job, "${KERNFLOW_JOB:-first}", "${KERNFLOW_QUERIES:-tutorial.csv}"]
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: ingest
      NATS_PASSWORD: ${KERNFLOW_INGEST_PASSWORD}
    depends_on:
      push: {condition: service_completed_successfully}
    restart: on-failure:3

  sink:
    <<: *with-files
    profiles: [demo]
    command: sink --model ${KERNFLOW_MODEL:-demo} --job ${KERNFLOW_JOB:-first} --out /out/${KERNFLOW_MODEL:-demo}-${KERNFLOW_JOB:-first}.csv
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: sink
      NATS_PASSWORD: ${KERNFLOW_SINK_PASSWORD}
    depends_on:
      worker: {condition: service_started}
      ingest: {condition: service_started}
      page: {condition: service_started}
    restart: on-failure:3

  mosquitto:
    <<: *confined
    profiles: [connections]
    image: eclipse-mosquitto:2
    user: mosquitto
    entrypoint: [sh, -ec]
    command: ['mosquitto_passwd -c -b /tmp/passwords kernflow "$${PASSWORD:?}"; exec mosquitto -c /etc/mosquitto.conf']
    environment:
      PASSWORD: ${KERNFLOW_MQTT_PASSWORD:-}
    tmpfs: [/tmp]
    volumes:
      - ./mosquitto.conf:/etc/mosquitto.conf:ro
      - mosquitto:/mosquitto/data
    ports: ["127.0.0.1:${KERNFLOW_MQTT_PORT-1883}:1883"]
    restart: unless-stopped

  postgres:
    <<: *confined
    profiles: [connections]
    image: postgres:18-alpine
    user: postgres
    environment:
      POSTGRES_USER: kernflow
      POSTGRES_PASSWORD: ${KERNFLOW_POSTGRES_PASSWORD:-}
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes: ["postgres:/var/lib/postgresql"]
    ports: ["127.0.0.1:${KERNFLOW_POSTGRES_PORT-5432}:5432"]
    restart: unless-stopped

  mqtt-ingest:
    <<: *client
    profiles: [connections]
    command: [ingest, --model, "${KERNFLOW_MODEL:-demo}", --source, mqtt, "mqtt://kernflow@mosquitto/${KERNFLOW_TOPIC:-plant/#}"]
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: ingest
      NATS_PASSWORD: ${KERNFLOW_INGEST_PASSWORD}
      MQTT_PASSWORD: ${KERNFLOW_MQTT_PASSWORD:-}
    depends_on:
      push: {condition: service_completed_successfully}
      mosquitto: {condition: service_started}
    restart: unless-stopped

  postgres-sink:
    <<: *with-files
    profiles: [connections]
    command: sink --model ${KERNFLOW_MODEL:-demo} --out postgres://kernflow@postgres/kernflow --table results --state /out/${KERNFLOW_MODEL:-demo}-postgres.kernflow
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: sink
      NATS_PASSWORD: ${KERNFLOW_SINK_PASSWORD}
      PGPASSWORD: ${KERNFLOW_POSTGRES_PASSWORD:-}
    depends_on:
      worker: {condition: service_started}
      postgres: {condition: service_started}
    restart: unless-stopped

volumes:
  store:
  mosquitto:
  postgres:
