"""Agents in server-side environments: steps, runs, evaluations and experiments."""
