"""Measurements: `make bench` and `make study`."""
