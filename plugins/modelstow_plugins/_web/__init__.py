"""HTTP plumbing that the HTTP, S3 and GCS plugins share."""

TIMEOUT = 20.0
"""The seconds for which a connection may be silent."""
RETRIES = 4
