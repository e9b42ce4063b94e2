"""Each guard is switched off in a copy of the source, and then a test must fail."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import modelstow
import modelstow_plugins
from tests.support.needs import ROOT, require_program

CHANGING, READING = "modelstow/_stored/changing/", "modelstow/_stored/reading/"
CHANGES, TRANSFER, EXPLORER = "tests/core/changes/", "tests/core/transfer/", "tests/explorer/test_explorer.py"

# The file, the guard, what replaces it, the test file, and the test's keywords.
GUARDS = {
    "no redirect from HTTPS to HTTP": (
        "modelstow_plugins/storage/_web/client.py", 'not in ("https", urlsplit(url).scheme)', "is None",
        "tests/plugins/test_http.py", "from_https_to_http",
    ),
    "a move reads back the manifest that it wrote": (
        f"{CHANGING}moving.py", "written.holds(saved.manifest)", "True",
        f"{CHANGES}test_moving.py", "before_it_is_read_back and memory",
    ),
    "a move compares what a handler gives back": (
        "modelstow/_handlers/whole.py", "_comparable(self._load()) != _comparable(model)", "False",
        "tests/core/verbs/test_handlers.py", "something_else",
    ),
    "old shards stay until the manifest is durable": (
        f"{CHANGING}commit.py", "State.DURABLE if durable else State.VISIBLE", "State.DURABLE",
        f"{CHANGES}test_injected_failures.py", "not_known_to_be_durable and save",
    ),
    "a second look at the target, where there is no swap": (
        f"{CHANGING}commit.py", "_data(read_if_present(storage, url)) != _data(base)", "False",
        f"{CHANGES}test_commit.py", "appears_during_a_save and minimal",
    ),
    "the start of a range": (
        "modelstow/_storage/reader.py", "download.start not in (0, start)", "False",
        f"{TRANSFER}test_network.py", "starts_elsewhere",
    ),
    "the limit on restarts": (
        f"{READING}restarting.py", "restarts > _RESTARTS:", "False:",
        f"{CHANGES}test_injected_failures.py", "always_replaced",
    ),
    "the limit of memory": (
        f"{READING}loading.py", "fits_in_memory(total)", "True",
        f"{TRANSFER}test_limits.py", "larger_than_the_memory",
    ),
    "the mode for distant storage": (
        "modelstow/_storage/storage.py", "self.remote and latency > _DISTANT_LATENCY", "False",
        f"{TRANSFER}test_network.py", "distant_server",
    ),
    "more threads while they wait": (
        "modelstow/_workers/crew.py", "cpu_is_idle=is_idle", "cpu_is_idle=False",
        f"{TRANSFER}test_workers.py", "threads_are_added",
    ),
    "prune makes running saves plan again": (
        f"{CHANGING}pruning.py", "    _interrupt_commits(folder, listing)", "    pass",
        EXPLORER, "two_interruptions and prune and full",
    ),
    "a save heeds an announced deletion": (
        f"{CHANGING}announcing.py", "kind_of(name) is kind", "False",
        EXPLORER, "two_interruptions and prune and none",
    ),
    "a save checks its shards after the swap": (
        f"{CHANGING}saving.py", "survival and attempt.was_hit(survival)", "False",
        EXPLORER, "two_interruptions and prune and none",
    ),
    "a move announces a delete that can have no condition": (
        f"{CHANGING}removing.py", "commit.take_turn(Kind.DELETING)", "pass",
        EXPLORER, "two_interruptions and move and writes",
    ),
    "borrowed arrays are copied before they are hashed": (
        "modelstow/_stored/payloads.py", "self.may_change = borrowed and", "self.may_change = False and",
        f"{CHANGES}test_saving.py", "what_is_hashed and memory",
    ),
    "a change that builds on a manifest takes its turn": (
        f"{CHANGING}commit.py", "if needs_base and self.base else None", "if False else None",
        EXPLORER, "releases and unchanged and remove and writes",
    ),
    "a condition is checked against the manifest that is swapped": (
        f"{CHANGING}save_attempt.py", "base_data != self._planned_against", "False",
        EXPLORER, "releases and keeping and full",
    ),
    "a save that plans again gives up shards that are no longer reachable": (
        f"{CHANGING}edition.py", "if stored.name in unless_in", "if True",
        f"{CHANGES}test_reuse.py", "loses_the_race and memory",
    ),
    "a reused shard is confirmed": (
        f"{CHANGING}reuse.py", "if self._is_intact(file) else", "if True else",
        f"{CHANGES}test_reuse.py", "mends and memory",
    ),
    "prune spares a labelled version that no history lists": (
        f"{CHANGING}leftovers.py", "if stray.label and", "if False and",
        f"{CHANGES}test_history.py", "outlive",
    ),
    "label files follow the newest manifest": (
        f"{CHANGING}named_files.py", "self._follow(files.keys(), version, access)", "pass",
        f"{CHANGES}test_label_files.py", "winner and memory",
    ),
    "a pinned copy reads its source once": (
        "modelstow/_handlers/store.py", "reader.hold_still()", "pass",
        "tests/core/verbs/test_pinning.py", "bytes_that_it_checked",
    ),
    "files without checksums get a second look": (
        f"{READING}confirming.py", "if len(read) > 1 else []", "if False else []",
        f"{TRANSFER}test_overwrites.py", "of_a_local_model",
    ),
    "a cancelled call does not swap its manifest": (
        "modelstow/_background.py", "if scope.cancel():", "if True:",
        "tests/core/verbs/test_aio.py", "cancelled_save and one and False",
    ),
}  # fmt: skip


@pytest.mark.parametrize("guard", GUARDS)
def test_a_test_fails_without_the_guard(tmp_path, guard):
    path, old, new, test_file, keywords = GUARDS[guard]
    if "HTTPS" in guard:
        require_program("nginx")
    for package in (modelstow, modelstow_plugins):
        shutil.copytree(package.__path__[0], tmp_path / package.__name__)
    source = Path(tmp_path, path).read_text()
    assert source.count(old) == 1
    Path(tmp_path, path).write_text(source.replace(old, new))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "--tb=no",
        "-p",
        "no:cacheprovider",
        test_file,
        "-k",
        keywords,
    ]
    done = subprocess.run(
        command, cwd=ROOT, env={**os.environ, "PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert "1 failed" in done.stdout.splitlines()[-1], done.stdout
