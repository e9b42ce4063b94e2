"""The storage plugins that ship with modelstow. They use only its public API."""

BUILT_IN = -10
"""The priority of these backends: below a third party's default of 0."""
