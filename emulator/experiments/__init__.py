"""The whole study: every analysis of every study, as tables. docs/study.md has the methods."""
