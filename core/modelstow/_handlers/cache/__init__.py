"""Remote models kept on disk."""
