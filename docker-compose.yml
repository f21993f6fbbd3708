services:
  separatrix:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Admin calls need no key. Safe only while the port is published on loopback alone.
      SEPARATRIX_OPEN_ADMIN: "true"
    volumes:
      - data:/data

volumes:
  data:
