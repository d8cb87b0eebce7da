# Shoal on MySQL and Redis, with two shards. It needs no editing: docker compose up
name: shoal

x-logging: &logging
  driver: json-file
  options: { max-size: 10m, max-file: "3" }

x-shoal: &shoal
  image: ${SHOAL_IMAGE:-shoal-search:local}
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging
  depends_on: &secrets-made
    secrets: { condition: service_completed_successfully }

x-environment: &environment
  SHOAL_SECRET_FILE: /secrets/cluster/secret
  SHOAL_MASTERS: master

x-joined: &joined
  test: [CMD, python, -I, /src/deploy/health.py, "6667"]

services:
  # Builds the image that the other Shoal services use, and generates the secrets once.
  secrets:
    image: ${SHOAL_IMAGE:-shoal-search:local}
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        PYTHON_IMAGE: ${SHOAL_PYTHON_IMAGE:-python:3.11-slim}
    pull_policy: never
    entrypoint: [python, -I, /src/deploy/make_secrets.py]
    user: root
    network_mode: none
    healthcheck: { disable: true }
    volumes:
      - cluster-secrets:/secrets/cluster
      - web-secrets:/secrets/web
      - mysql-secrets:/secrets/mysql
      - redis-secrets:/secrets/redis

  mysql:
    image: ${SHOAL_MYSQL_IMAGE:-mysql:9}
    command:
      - --innodb-buffer-pool-size=${SHOAL_MYSQL_MEMORY:-512M}
      - --loose-innodb-redo-log-capacity=512M
      - --max-connections=1000
      - --skip-log-bin # It would keep every merged segment for 30 days.
    environment:
      MYSQL_ROOT_HOST: localhost
      MYSQL_ROOT_PASSWORD_FILE: /docker-entrypoint-initdb.d/root-password
    volumes:
      - mysql:/var/lib/mysql
      - mysql-secrets:/docker-entrypoint-initdb.d:ro
    networks: [storage]
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 2s
      start_period: 5m
    stop_grace_period: 1m
    restart: unless-stopped
    logging: *logging
    depends_on: *secrets-made

  redis:
    image: ${SHOAL_REDIS_IMAGE:-redis:7}
    command: [redis-server, /secrets/redis/redis.conf, --dir, /data, --appendonly, "yes"]
    volumes:
      - redis:/data
      - redis-secrets:/secrets/redis:ro
    networks: [storage]
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis/password) redis-cli ping | grep PONG"]
      interval: 2s
      start_period: 5m
    restart: unless-stopped
    logging: *logging
    depends_on: *secrets-made

  master:
    <<: *shoal
    command: [master]
    environment:
      <<: *environment
      SHOAL_NAME: master
      SHOAL_DB_FILE: /secrets/mysql/url
      SHOAL_REDIS_FILE: /secrets/redis/url
      SHOAL_SHARDS: ${SHOAL_SHARDS:-2}
      SHOAL_QUERY_LOG_DAYS: ${SHOAL_QUERY_LOG_DAYS:-}
    volumes:
      - cluster-secrets:/secrets/cluster:ro
      - mysql-secrets:/secrets/mysql:ro
      - redis-secrets:/secrets/redis:ro
    networks: [default, storage]
    healthcheck:
      test: [CMD, python, -I, /src/deploy/health.py, "3306"]
    depends_on:
      mysql: { condition: service_healthy }
      redis: { condition: service_healthy }

  # Slaves are all alike and keep nothing: the master tells each which shard to serve.
  slave:
    <<: *shoal
    command: [slave]
    deploy: { replicas: 2 }
    environment:
      <<: *environment
      SHOAL_DB_FILE: /secrets/mysql/url
    volumes:
      - cluster-secrets:/secrets/cluster:ro
      - mysql-secrets:/secrets/mysql:ro
    networks: [default, storage]
    healthcheck: *joined
    depends_on: [master]

  crawler:
    <<: *shoal
    command: [crawler]
    environment: *environment
    volumes:
      - cluster-secrets:/secrets/cluster:ro
    healthcheck: *joined
    depends_on: [master]

  web:
    <<: *shoal
    command: [web]
    environment:
      <<: *environment
      SHOAL_TOKEN_FILE: /secrets/web/token
      SHOAL_TOKEN: ${SHOAL_TOKEN:-}
      SHOAL_READ_KEY: ${SHOAL_READ_KEY:-}
      SHOAL_HOSTS: ${SHOAL_HOSTS:-}
      SHOAL_ORIGINS: ${SHOAL_ORIGINS:-}
      SHOAL_PROXIES: ${SHOAL_PROXIES:-}
      SHOAL_RATE_LIMIT: ${SHOAL_RATE_LIMIT:-}
    volumes:
      - cluster-secrets:/secrets/cluster:ro
      - web-secrets:/secrets/web:ro
    ports:
      - ${SHOAL_BIND:-127.0.0.1}:${SHOAL_PORT:-8080}:8080
    depends_on: [master]

  # For commands that read or write the host's files:
  #   docker compose run --rm -v "$PWD/docs:/docs:ro" cli seed /docs --wait
  cli:
    <<: *shoal
    profiles: [cli]
    restart: "no"
    command: [status]
    environment:
      SHOAL_URL: http://127.0.0.1:8080
      SHOAL_TOKEN_FILE: /secrets/web/token
      SHOAL_TOKEN: ${SHOAL_TOKEN:-}
    volumes:
      - web-secrets:/secrets/web:ro
    network_mode: service:web
    working_dir: /tmp
    healthcheck: { disable: true }
    depends_on: [web]

networks:
  storage: { internal: true }

volumes:
  mysql:
  redis:
  cluster-secrets:
  web-secrets:
  mysql-secrets:
  redis-secrets:
