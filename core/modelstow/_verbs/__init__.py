"""What users call: load, save and manage models by URL."""
