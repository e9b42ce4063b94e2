"""Keras models: live ones, `.keras` files and `.h5` files."""
