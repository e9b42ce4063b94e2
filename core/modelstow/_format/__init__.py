"""The TF.js model format. Nothing here does I/O."""
