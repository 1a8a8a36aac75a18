# nginx before two replicas that share a volume. deploy/compose.s3.yml moves them to S3 and PostgreSQL.

x-confined: &confined
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true
  init: true
  restart: unless-stopped

x-replica: &replica
  <<: *confined
  build: .
  stop_grace_period: 35s
  environment:
    # Without keys, anyone on this machine may do anything, as with a local server.
    ESPALIER_AUTH: gateway
    ESPALIER_KEYS: ${ESPALIER_KEYS:-}
    ESPALIER_TRUSTED_PROXIES: 172.29.113.10
  volumes:
    - store:/data

services:
  gateway:
    <<: *confined
    image: nginx:stable-alpine
    user: "101"
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    ports:
      - "127.0.0.1:8000:8080"
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    networks:
      default:
        ipv4_address: 172.29.113.10
    depends_on:
      replica-1:
        condition: service_healthy
      replica-2:
        condition: service_healthy

  # nginx looks its upstreams up only once, so each keeps its address when it is replaced.
  replica-1:
    <<: *replica
    networks:
      default:
        ipv4_address: 172.29.113.11

  replica-2:
    <<: *replica
    networks:
      default:
        ipv4_address: 172.29.113.12

networks:
  default:
    ipam:
      config:
        - subnet: 172.29.113.0/24
          ip_range: 172.29.113.128/25

volumes:
  store:
