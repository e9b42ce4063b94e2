import pytest

import modelstow
from modelstow.testing import StoreContract
from tests.support.models import assert_weights, weights


class TestContract(StoreContract):
    @pytest.fixture
    def url(self, make_folder):
        return make_folder("memory").url


def test_it_keeps_a_copy():
    values = weights(count=1)
    modelstow.save(values, "memory://kept")
    values["w0"][:] = 0
    assert_weights(modelstow.load("memory:///kept/"), weights(count=1))
    assert "memory://kept/model.json" in modelstow.list_models("memory://")
