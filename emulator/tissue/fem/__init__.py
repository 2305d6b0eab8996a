"""The finite elements: admittivities and shapes → currents. docs/model.md has the method."""
