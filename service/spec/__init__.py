"""From an agent's settings, and the states and actions that clients send, to numbers."""
