from modelstow_plugins import ENTRY_POINTS

hiddenimports = ["_cffi_backend", *ENTRY_POINTS.values()]
