"""Result tables → figures and HTML."""
