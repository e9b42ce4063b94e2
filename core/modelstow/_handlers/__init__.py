"""One interface to a model, chosen once for each call: a Store, a whole-model handler, or the cache."""
