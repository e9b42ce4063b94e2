import pickle

import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, legacy_files, weights
from tests.support.stores import WRITES, first_time, watch

pytestmark = pytest.mark.usefixtures("quick_retries")


def test_each_save_has_a_version_that_every_reader_sees(folder):
    results = [folder.save(weights()) for _ in range(2)]
    assert results[0].version != results[1].version
    assert folder.load().version == folder.inspect().version == results[1].version
    assert modelstow.verify(folder.url, **folder.options).version == results[1].version


def test_changed_copies_keep_the_version_that_they_came_from(tmp_path):
    version = modelstow.save(weights(), tmp_path).version
    model = modelstow.load(tmp_path)
    copies = [model.with_weights({"w0": [1]}), model.replace(format="x"), pickle.loads(pickle.dumps(model))]
    assert {copy.version for copy in [*copies, modelstow.load(tmp_path, weights="w1")]} == {version}
    assert modelstow.ModelArtifacts(weights()).version is None


def test_an_edit_by_hand_is_another_version(tmp_path):
    model = modelstow.ModelArtifacts(weights(), user_defined_metadata={"note": "a"})
    version = modelstow.save(model, tmp_path).version
    manifest = tmp_path / "model.json"
    manifest.write_text(manifest.read_text().replace('"a"', '"b"'))
    with pytest.raises(modelstow.ConflictError):
        modelstow.save(model, tmp_path, if_version=version)


def test_a_save_needs_the_current_version(enforcing, before):
    first = enforcing.save(weights(1), overwrite=False)
    second = enforcing.save(weights(2), if_version=first.version)
    written = watch(before, enforcing, WRITES)
    with pytest.raises(
        modelstow.ConflictError, match=f"at version {second.version}, not at '{first.version}'"
    ):
        enforcing.save(weights(3), if_version=first.version)
    with pytest.raises(FileExistsError, match="must not be overwritten"):
        enforcing.save(weights(3), overwrite=False)
    with pytest.raises(modelstow.ConflictError, match="there is no model"):
        enforcing.save(weights(3), "other", if_version=second.version)
    assert written == []
    assert_weights(enforcing.load(), weights(2))


@pytest.mark.parametrize("files", [foreign_files(weights()), legacy_files()], ids=["foreign", "legacy"])
def test_another_tools_model_has_a_version_too(enforcing, files):
    enforcing.put(files)
    with pytest.raises(modelstow.ConflictError):
        enforcing.save(weights(1), overwrite=False)
    enforcing.save(weights(1), if_version=enforcing.load().version)
    assert_weights(enforcing.load(), weights(1))


@pytest.mark.parametrize("exists", [True, False])
def test_of_two_racing_saves_the_later_fails_and_leaves_nothing(enforcing, before, exists):
    condition = {"if_version": enforcing.save(weights(1)).version} if exists else {"overwrite": False}
    winner = []
    before(
        enforcing,
        "stow_swap",
        first_time("model.json", lambda: winner.append(enforcing.save(weights(2), **condition))),
    )
    with pytest.raises(modelstow.ConflictError):
        enforcing.save(weights(3), **condition)
    assert_weights(enforcing.load(), weights(2))
    assert enforcing.names() == [*winner[0].shards, "model.json"]


def test_a_model_that_is_removed_meanwhile_does_not_come_back(enforcing, before):
    version = enforcing.save(weights(1)).version
    before(enforcing, WRITES, first_time("shard", enforcing.remove))
    with pytest.raises(modelstow.ConflictError, match="there is no model"):
        enforcing.save(weights(2), if_version=version)
    assert enforcing.names() == []


def test_pruning_is_no_conflict(enforcing):
    enforcing.save(weights(1))
    version = enforcing.save(weights(2), keep_previous=True).version
    assert enforcing.prune(grace=0)
    enforcing.save(weights(3), if_version=version)


def test_copy_move_restore_and_remove_take_conditions(enforcing):
    old = enforcing.save(weights(1), "a", label="old").version
    now = enforcing.save(weights(2), "a").version
    enforcing.save(weights(3), "b")
    a, b = (f"{enforcing.url}/{name}" for name in "ab")
    for call in (
        lambda **options: modelstow.copy(b, a, **options, **enforcing.options),
        lambda **options: enforcing.move("b", "a", **options),
        lambda **options: enforcing.restore("old", "a", **options),
        lambda **options: enforcing.remove("a", **options),
        lambda **options: enforcing.remove("a", version="old", **options),
        lambda **options: enforcing.remove("nothing", **options),
    ):
        names = enforcing.names()
        with pytest.raises(modelstow.ConflictError):
            call(if_version=old)
        assert enforcing.names() == names
    enforcing.restore("old", "a", if_version=now)
    moved = enforcing.move("b", "a", if_version="old")
    enforcing.remove("a", if_version=moved.version)
    assert enforcing.names() == []


@pytest.mark.parametrize("kind", ["gs", "minimal"])
def test_a_store_that_cannot_enforce_a_condition_refuses_it(make_folder, kind):
    folder = make_folder(kind)
    version = folder.save(weights(1)).version
    names = folder.names()
    for call in (
        lambda: folder.save(weights(2), if_version=version),
        lambda: folder.save(weights(2), "new", overwrite=False),
        lambda: folder.save(weights(2), label="v2"),
        lambda: folder.remove(if_version=version),
        lambda: folder.restore(version, if_version=version),
    ):
        with pytest.raises(modelstow.UsageError, match="cannot compare and swap"):
            call()
    assert folder.names() == names


def test_google_is_asked_for_the_generation_that_was_read(make_folder, server):
    folder = make_folder("strict gs")
    version = folder.save(weights(1), overwrite=False).version
    generation = folder.store.stow_download(f"{folder.url}/model.json", 0, None).version
    folder.save(weights(2), if_version=version)
    uploads = [r.path for r in server.requests if "/upload/" in r.path and b'/model.json"' in r.body]
    assert [path.partition("ifGenerationMatch=")[2].partition("&")[0] for path in uploads] == [
        "0",
        generation,
    ]


@pytest.mark.parametrize("options", [{"if_version": "x"}, {"overwrite": False}, {"label": "x"}])
def test_a_backend_of_whole_models_refuses_them(server, options):
    with pytest.raises(modelstow.UsageError, match=next(iter(options))):
        modelstow.save(weights(), server.url, **options)
    assert server.requests == []


@pytest.mark.parametrize(
    "options",
    [
        {"if_version": ""},
        {"if_version": 3},
        {"if_version": "a", "overwrite": False},
        *({"label": label} for label in ("", " v1", "a\nb", "x" * 201, 1)),
    ],
)
def test_bad_options(tmp_path, options):
    with pytest.raises(modelstow.UsageError, match=next(iter(options))):
        modelstow.save(weights(), tmp_path, **options)
