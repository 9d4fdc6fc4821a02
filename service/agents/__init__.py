"""One agent's use cases: create, configure, learn, decide, query, copy and export."""
