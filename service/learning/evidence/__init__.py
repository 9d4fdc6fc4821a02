"""How far a log can be trusted: standard errors, cautious choice and off-policy estimates."""
