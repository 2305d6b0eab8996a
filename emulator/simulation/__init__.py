"""Simulators, where to run them, and their runs."""
