"""Finite MDPs: counted from experience, and solved exactly."""
