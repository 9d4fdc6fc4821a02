"""The learning results, measured through the HTTP API."""
