"""Jobs of many steps that keep their results in a folder."""
