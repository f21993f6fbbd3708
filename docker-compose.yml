services:
  separatrix:
    build: .
    init: true
    restart: unless-stopped
    # Requests in flight get 25 seconds to finish.
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Admin calls need no key. Safe only while the port is published on loopback alone.
      SEPARATRIX_OPEN_ADMIN: "true"
      # The name by which other containers reach it.
      SEPARATRIX_ALLOWED_HOSTS: separatrix
    volumes:
      - data:/data

volumes:
  data:
