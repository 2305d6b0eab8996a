"""Uncertain inputs, an instrument and a model of the tissue, and the files that state them."""
