"""qstead: a REST service for temporal-difference learning."""
