"""Changing a stored model. Every change goes through `commit.py`."""
