"""The suites pass a plain store, and catch faulty ones."""

import pytest

from modelstow.testing import StoreContract
from tests.support.needs import ROOT
from tests.support.processes import python
from tests.support.stores import DictStore


class TestPlainStore(StoreContract):
    @pytest.fixture
    def url(self, register):
        objects = {}
        register("kv", lambda url: DictStore(objects))
        return "kv://folder"


def test_faulty_backends_are_caught():
    suite = ROOT / "tests/core/testing/faulty_backends.py"
    output = python(
        "import pytest, sys; pytest.main(['-q', '--tb=no', '-rf', '-p', 'no:cacheprovider', sys.argv[1]])",
        suite,
    )
    failed = [line for line in output.splitlines() if line.startswith("FAILED")]
    for fault, test in {
        "ReturnsNone": "missing_object",
        "StripsBytes": "exact_bytes",
        "Globs": "delete_takes_just_one",
        "CachesListings": "never_stale",
        "WritesInPlace": "never_seen_in_part",
        "ListsRelativeNames": "full_urls",
        "IgnoresRanges": "gives_the_range",
        "IgnoresConditions": "only_over_what_is_expected",
        "ChecksThenActs": "one_wins",
        "Misspelt": "misspelt",
        "Dequantizes": "comes_back_whole",
    }.items():
        assert any(fault in line and test in line for line in failed), fault
