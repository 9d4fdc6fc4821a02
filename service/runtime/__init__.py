"""What the use cases run on: group commit, batched reads, the cache and idempotency."""
