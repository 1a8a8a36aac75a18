services:
  espalier:
    build: .
    image: espalier-server
    pull_policy: build
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - store:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    init: true
    restart: unless-stopped

volumes:
  store:
