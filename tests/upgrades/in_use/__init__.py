"""Agents that a released version left in the middle of their work, and how it went on with them."""
