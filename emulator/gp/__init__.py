"""Runs → a validated Gaussian-process emulator. docs/emulators.md has the method."""
