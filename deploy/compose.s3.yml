# On top of docker-compose.yml: stateless replicas, with SeaweedFS for S3, and PostgreSQL.
# Neither is published, and their passwords are for a trial.

x-stateless: &stateless
  environment:
    ESPALIER_STORE: s3://espalier
    ESPALIER_DATABASE: postgresql://espalier:${POSTGRES_PASSWORD:-espalier}@postgres/espalier
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ALLOW_HTTP: "true"
    AWS_ACCESS_KEY_ID: espalier
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-espalier}
  volumes: !reset []
  depends_on:
    s3:
      condition: service_healthy
    postgres:
      condition: service_healthy

services:
  replica-1: *stateless
  replica-2: *stateless

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment:
      AWS_ACCESS_KEY_ID: espalier
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-espalier}
    volumes:
      - objects:/data
    healthcheck:
      # Makes the bucket too, which is harmless where it exists.
      test: >-
        wget -qO- http://127.0.0.1:8333/healthz &&
        printf 's3.bucket.create -name espalier\ns3.bucket.list\n' | weed shell | grep -q 'espalier.*size'
      interval: 10s
      timeout: 20s
      retries: 12
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: espalier
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-espalier}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, espalier]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  objects:
  database:
