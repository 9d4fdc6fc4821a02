"""Durable runs, on DBOS."""
