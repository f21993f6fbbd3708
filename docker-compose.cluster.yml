# Two replicas behind a proxy, a job worker, PostgreSQL, S3 and Dask. See docs/guides/scaling.md.
name: separatrix-cluster

x-separatrix: &separatrix
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    SEPARATRIX_ADMIN_KEY: ${SEPARATRIX_ADMIN_KEY:?choose an admin key}
    SEPARATRIX_DATABASE_URL: postgresql://separatrix:${STORE_PASSWORD:?choose a password of letters and digits}@postgres/separatrix
    SEPARATRIX_STORAGE_URL: s3://separatrix?endpoint=http://s3:8333
    SEPARATRIX_DASK_SCHEDULER: tcp://dask-scheduler:8786
    # Time for the proxy's health check to notice that a replica is stopping.
    SEPARATRIX_STOP_DELAY_SECONDS: 3
    AWS_ACCESS_KEY_ID: separatrix
    AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD}
  depends_on:
    postgres:
      condition: service_healthy
    bucket:
      condition: service_completed_successfully

x-dask: &dask
  build: .
  init: true
  restart: unless-stopped
  entrypoint: dask
  healthcheck:
    disable: true

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    configs:
      - source: proxy
        target: /etc/caddy/Caddyfile
    ports:
      - "127.0.0.1:8000:8000"
    depends_on: [replica-a, replica-b]

  replica-a: &replica
    <<: *separatrix
    command: serve --no-jobs

  replica-b: *replica

  worker:
    <<: *separatrix
    command: worker
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: separatrix
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U separatrix
      interval: 2s
      retries: 30

  s3:
    image: &seaweedfs chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -dir=/data -ip=s3 -s3 -master.telemetry=false -master.volumeSizeLimitMB=1024
    environment:
      AWS_ACCESS_KEY_ID: separatrix
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD}
    volumes:
      - s3:/data
    healthcheck:
      test: wget -qO /dev/null http://s3:8333/status
      interval: 2s
      retries: 30

  bucket:
    image: *seaweedfs
    entrypoint: [sh, -c, "echo s3.bucket.create -name separatrix | weed shell -master s3:9333"]
    depends_on:
      s3:
        condition: service_healthy

  dask-scheduler:
    <<: *dask
    command: scheduler --no-dashboard

  dask-worker:
    <<: *dask
    # By default, one thread would get only one core's share of the container's memory.
    command: worker tcp://dask-scheduler:8786 --nthreads 1 --memory-limit 1.0 --no-dashboard
    deploy:
      replicas: 2

configs:
  proxy:
    content: |
      {
        admin off
      }
      :8000 {
        # Caddy can try a second replica only with a body that it holds. This holds those below 1 MB.
        @small header_regexp Content-Length ^[0-9]{1,6}$$
        vars @small body {http.request.body}
        reverse_proxy replica-a:8000 replica-b:8000 {
          # Not /ready: with no model in service, nobody could reach a replica to train one.
          health_uri /health
          health_interval 1s
          lb_try_duration 10s
        }
      }

volumes:
  postgres:
  s3:
