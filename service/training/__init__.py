"""The use cases. They own the transactions and the table cache."""
