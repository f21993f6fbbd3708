"""The server around the application: uvicorn, the connection and signals."""
