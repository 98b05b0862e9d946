# One project, connected to Label Studio. Run ./make-secrets.sh first; docs/production.md has the steps.
name: aldaemon

x-aldaemon: &aldaemon
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  daemon:
    <<: *aldaemon
    command: [run, /project]
    stop_grace_period: 1m
    volumes: ["project:/project", "cache:/cache", "backups:/backups"]
    secrets:
      - { source: service-redis-url, target: redis-url }
      - tool-token
    depends_on:
      redis: { condition: service_healthy }
      label-studio: { condition: service_started }

  worker:
    <<: *aldaemon
    command: [worker, /project]
    deploy:
      replicas: 2
    volumes: ["project:/project", "cache:/cache"]
    secrets:
      - { source: worker-redis-url, target: redis-url }
    depends_on: [daemon]

  redis:
    image: redis:7.4
    command: [redis-server, /etc/redis/aldaemon.conf, --bind, 0.0.0.0, --dir, /data]
    restart: unless-stopped
    volumes:
      - redis:/data
      - ../redis/aldaemon.conf:/etc/redis/aldaemon.conf:ro
      - ./secrets/aldaemon.acl:/etc/redis/aldaemon.acl:ro
    healthcheck:
      # A server that asks for a password is running.
      test: [CMD-SHELL, "redis-cli -p 6380 ping | grep -q NOAUTH"]
      interval: 5s

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    command: [label-studio, start, --no-browser, --enable-legacy-api-token]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["label-studio:/label-studio/data"]
    env_file: [secrets/label-studio.env]
    environment:
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""

secrets:
  service-redis-url: { file: secrets/service.redis-url }
  worker-redis-url: { file: secrets/worker.redis-url }
  tool-token: { file: secrets/tool-token }

volumes:
  project:
  cache:
  backups:
  redis:
  label-studio:
