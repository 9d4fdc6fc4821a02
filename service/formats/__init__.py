"""Logs, tables and rule bases, read and written."""
