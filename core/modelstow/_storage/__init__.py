"""Bytes at a URL: abilities, retries and errors. It knows nothing of models."""
