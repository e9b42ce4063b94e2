import pytest

import modelstow
from modelstow._plugins import choice
from modelstow._plugins.discovery import Plugin, installed_plugins


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def add_format(monkeypatch):
    """Installs a format for files that end in `.toy`, as another package would."""
    plugins = list(installed_plugins())
    monkeypatch.setattr(choice, "installed_plugins", lambda: plugins)

    def add(**fields):
        toy = modelstow.FileFormat(**{"name": "toy", "title": "a toy", "suffixes": [".toy"]} | fields)
        plugins.append(Plugin(plugins[0].entry_point, formats=(toy,)))

    return add
