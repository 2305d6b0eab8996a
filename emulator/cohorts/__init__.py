"""Simulators and their inputs → virtual patients."""
