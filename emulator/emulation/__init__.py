"""Runs → a validated emulator. docs/emulators.md has the method."""
