"""The plugins that ship with modelstow. They use only its public API."""
