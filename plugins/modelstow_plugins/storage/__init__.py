"""The storage plugins: each serves some URL schemes."""

BUILT_IN = -10
"""The priority of these backends: below a third party's default of 0."""
