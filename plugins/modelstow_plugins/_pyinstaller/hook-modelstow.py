from PyInstaller.utils.hooks import collect_submodules

from modelstow_plugins import ENTRY_POINTS

hiddenimports = ["_cffi_backend", *ENTRY_POINTS.values(), *collect_submodules("modelstow_plugins.storage")]
