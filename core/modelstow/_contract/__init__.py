"""What the core and a plugin expect of each other."""
