"""Moving a model to and from any Store: shards, threads, retries, checksums and safe saves."""
