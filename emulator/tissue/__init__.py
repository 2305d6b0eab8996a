"""Morphology, materials and probe → spectrum, by finite elements at three scales. docs/model.md has the method."""
