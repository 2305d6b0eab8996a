"""A function and the distributions of its inputs → sensitivity indices. docs/sensitivity.md has the method."""
