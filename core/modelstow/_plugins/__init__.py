"""The contract between the core and a plugin, and the registry that finds plugins."""
