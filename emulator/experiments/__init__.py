"""The whole study: every analysis of every study, as tables. docs/methods.md has the methods."""
