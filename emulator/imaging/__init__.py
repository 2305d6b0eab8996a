"""Microscope images → a table of nuclei."""
