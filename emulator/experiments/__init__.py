"""The questions that are put to simulators and to measured spectra: their tables, and their findings."""
