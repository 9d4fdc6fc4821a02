"""A seeded fault harness: retrying clients, faults, and a checker that replays the replies."""
