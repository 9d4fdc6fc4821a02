"""Pure numerics: features, updates, policies and solvers. No I/O."""
