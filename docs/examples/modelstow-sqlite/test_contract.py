import pytest

from modelstow.testing import StoreContract


class TestSqlite(StoreContract):
    @pytest.fixture
    def url(self, tmp_path):
        return f"sqlite://{tmp_path}/models.db/folder"
