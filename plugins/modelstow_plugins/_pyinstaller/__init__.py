"""Tells PyInstaller what modelstow imports by name."""

import os


def hook_dirs() -> list[str]:
    return [os.path.dirname(__file__)]
