# Doubles every process that a search passes through, and puts Redis under Sentinel:
#   docker compose -f deploy/compose.yaml -f deploy/compose.failover.yaml up

x-masters: &masters
  SHOAL_MASTERS: master,master2

x-sentinel-url: &sentinel-url
  SHOAL_REDIS_FILE: /secrets/redis/sentinel-url

x-sentinel: &sentinel
  image: ${SHOAL_REDIS_IMAGE:-redis:7}
  user: redis
  # A Sentinel rewrites its file, so it gets a copy.
  command:
    - sh
    - -c
    - |
      echo "sentinel monitor shoal ${SHOAL_STORAGE_NET:-172.29.86}.10 6379 2
      sentinel down-after-milliseconds shoal 2000
      sentinel failover-timeout shoal 10000" | cat - /secrets/redis/sentinel.conf > /tmp/sentinel.conf
      exec redis-server /tmp/sentinel.conf --sentinel
  volumes:
    - redis-secrets:/secrets/redis:ro
  networks: [storage]
  restart: unless-stopped
  depends_on:
    redis: { condition: service_healthy }

services:
  master:
    environment: *sentinel-url
    depends_on: [sentinel1, sentinel2, sentinel3]

  # Whichever master takes the lock in MySQL first is active, and the other stands by.
  master2:
    extends: { file: compose.yaml, service: master }
    environment:
      <<: *sentinel-url
      SHOAL_NAME: master2
    depends_on: [sentinel1, sentinel2, sentinel3]

  slave:
    environment: *masters

  replica:
    extends: { file: compose.yaml, service: slave }
    command: [slave, --replica]
    environment: *masters

  crawler:
    deploy: { replicas: 2 }
    environment: *masters

  web:
    deploy: { replicas: 2 }
    ports: !reset []
    environment:
      <<: *masters
      SHOAL_PROXIES: ${SHOAL_PROXIES:-1}

  proxy:
    image: ${SHOAL_NGINX_IMAGE:-nginx:stable}
    command: [nginx, -c, /etc/shoal-proxy.conf]
    volumes:
      - ./proxy.conf:/etc/shoal-proxy.conf:ro
    ports:
      - ${SHOAL_BIND:-127.0.0.1}:${SHOAL_PORT:-8080}:8080
    restart: unless-stopped
    depends_on: [web]

  # Sentinels need fixed addresses: Docker stops resolving the name of a container that is down.
  redis:
    networks:
      storage: { ipv4_address: "${SHOAL_STORAGE_NET:-172.29.86}.10" }

  redis2:
    extends: { file: compose.yaml, service: redis }
    command: >
      redis-server /secrets/redis/redis.conf --dir /data --appendonly yes
      --replicaof ${SHOAL_STORAGE_NET:-172.29.86}.10 6379
    volumes:
      - redis2:/data
    networks:
      storage: { ipv4_address: "${SHOAL_STORAGE_NET:-172.29.86}.11" }

  sentinel1: *sentinel
  sentinel2: *sentinel
  sentinel3: *sentinel

networks:
  storage:
    ipam:
      config:
        - subnet: ${SHOAL_STORAGE_NET:-172.29.86}.0/24
          ip_range: ${SHOAL_STORAGE_NET:-172.29.86}.128/25

volumes:
  redis2:
