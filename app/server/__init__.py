"""The server around the application: uvicorn, the connection, signals and logs."""
