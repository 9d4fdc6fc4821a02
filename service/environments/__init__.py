"""The catalog of environments, their presets, and the loops that play them."""
