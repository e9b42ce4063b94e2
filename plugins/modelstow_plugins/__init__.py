"""The built-in plugins. They use only modelstow's public names, as a third party's would."""

ENTRY_POINTS = {
    "file": "modelstow_plugins.storage.local",
    "memory": "modelstow_plugins.storage.memory",
    "http": "modelstow_plugins.storage.http",
    "s3": "modelstow_plugins.storage.s3",
    "gs": "modelstow_plugins.storage.gcs",
    "fsspec": "modelstow_plugins.storage.fsspec",
    "layers": "modelstow_plugins.formats.layers",
    "files": "modelstow_plugins.formats.files",
}
"""As in the package's metadata, which a frozen application may lack."""

BUILT_IN = -10
"""The priority of these plugins: below a third party's default of 0."""
