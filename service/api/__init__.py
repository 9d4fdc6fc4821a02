"""The FastAPI app: routes, errors and keys. No logic."""
