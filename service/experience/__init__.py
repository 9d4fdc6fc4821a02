"""Use cases of an agent's stored experience."""
