# Laid over compose.yaml by `deploy/compose.sh cluster`: three brokers, and three copies of each model.
name: kernflow-cluster

x-routes: &routes
  ROUTE_PASSWORD: '"${KERNFLOW_ROUTE_PASSWORD:?use deploy/compose.sh}"'
  ROUTES: >-
    ["nats://route:${KERNFLOW_ROUTE_PASSWORD}@nats:6222",
    "nats://route:${KERNFLOW_ROUTE_PASSWORD}@nats-2:6222",
    "nats://route:${KERNFLOW_ROUTE_PASSWORD}@nats-3:6222"]

x-client: &client
  environment:
    NATS_URL: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
    KERNFLOW_REPLICAS: "3"
  depends_on:
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

services:
  nats:
    command: &command [--config, /etc/kernflow/cluster.conf]
    environment: {<<: *routes, NODE: nats}

  nats-2:
    extends: {file: compose.yaml, service: nats}
    command: *command
    environment: {<<: *routes, NODE: nats-2}
    volumes: ["store-2:/data"]
    ports: !override ["127.0.0.1:${KERNFLOW_PORT_2-4223}:4222"]

  nats-3:
    extends: {file: compose.yaml, service: nats}
    command: *command
    environment: {<<: *routes, NODE: nats-3}
    volumes: ["store-3:/data"]
    ports: !override ["127.0.0.1:${KERNFLOW_PORT_3-4224}:4222"]

  worker: *client
  kernflow: *client
  plant:
    <<: *client
    command: up /plant/kernflow.yaml --server nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222 --store /out/kernflow-store --http 127.0.0.1:9100
  push: *client
  ingest: *client
  sink: *client
  page: *client
  mqtt-ingest: *client
  postgres-sink: *client

volumes:
  store-2:
  store-3:
