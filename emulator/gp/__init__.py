"""Arrays → a fitted Gaussian process. docs/emulators.md has the method."""
