"""Which backend serves a URL."""
