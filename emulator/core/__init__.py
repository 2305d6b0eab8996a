"""What every part needs, and that knows of none: errors, limits, arrays, threads, progress and files."""
