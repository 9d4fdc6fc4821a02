"""A small database of each kind from each version, and what that version read from it."""
