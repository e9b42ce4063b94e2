import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, legacy_files, weights, write_files
from tests.support.stores import READS, WRITES, fail, first_time

pytestmark = pytest.mark.usefixtures("quick_retries")
EXPORTS = {
    "Teachable Machine": ["metadata.json"],
    "ml5": ["model_meta.json"],
    "AutoML": ["dict.txt"],
    "Custom Vision": ["cvexport.manifest", "labels.txt", "metadata_properties.json"],
    "Ultralytics": ["metadata.yaml"],
}
LABELS = {name: f"labels in {name}".encode() for names in EXPORTS.values() for name in names}
OTHERS = {".env": b"secret", "README.md": b"notes", "train.json": b"{}", "vocab.txt": b"words"}


@pytest.fixture
def export(tmp_path):
    def make(seed, labels=None):
        files = {} if labels is None else {"labels.txt": labels}
        return write_files(tmp_path / f"export{seed}", {**foreign_files(weights(seed)), **files})

    return make


def named(folder):
    names = [
        name for name in folder.names() if not name.startswith(("group", "beside.", "version.", "history."))
    ]
    return {name: folder.get(name) for name in names if name != "model.json"}


def test_a_copy_carries_the_labels_and_nothing_else(hosted, tmp_path):
    hosted.put({**foreign_files(weights()), **LABELS, **OTHERS})
    result = modelstow.copy(hosted.url, tmp_path / "copy", source_options=hosted.options["storage_options"])
    assert result.carried == tuple(sorted(LABELS))
    assert result.left == (() if hosted.url.startswith("http") else tuple(OTHERS))
    for name in (*LABELS, *OTHERS):
        file = tmp_path / "copy" / name
        assert (file.read_bytes() if file.exists() else None) == LABELS.get(name)


def test_a_move_takes_what_it_carried_and_leaves_the_rest(folder):
    folder.put({f"a/{name}": data for name, data in {**foreign_files(weights()), **LABELS, **OTHERS}.items()})
    assert folder.move("a", "b", include="vocab.*").left == (".env", "README.md", "train.json")
    assert [name for name in folder.names() if name.startswith("a/")] == [
        "a/.env",
        "a/README.md",
        "a/train.json",
    ]
    assert all(folder.get(f"b/{name}") == data for name, data in {**LABELS, "vocab.txt": b"words"}.items())
    folder.remove("b")
    assert not any(name.startswith("b/") for name in folder.names())


def test_a_move_leaves_labels_that_another_model_may_use(folder):
    folder.put({"a/labels.txt": b"shared", "a/face_meta.json": b"{}"})
    for name in ("face", "hand"):
        folder.save(weights(), f"a/{name}.json")
    assert folder.move("a/face.json", "b").carried == ("face_meta.json", "labels.txt")
    assert folder.get("a/labels.txt") == folder.get("b/labels.txt") == b"shared"


@pytest.mark.parametrize(
    ("include", "carried"),
    [
        ("*", ["README.md", "a[1].txt", "train.json", "vocab.txt"]),
        (".e*", [".env"]),
        ("a[1].txt", ["a[1].txt"]),
        (["assets/*", "./vocab.txt"], ["assets/x.txt", "vocab.txt"]),
    ],
)
def test_include_matches_as_a_shell_does(tmp_path, include, carried):
    more = {"a[1].txt": b"", "assets/x.txt": b"x", "assets/deep/y.txt": b"y"}
    source = write_files(tmp_path / "a", {**legacy_files(), **OTHERS, **more})
    assert list(modelstow.copy(source, tmp_path / "b", include=include).carried) == carried
    assert all((tmp_path / "b" / name).read_bytes() == (source / name).read_bytes() for name in carried)


@pytest.mark.parametrize(
    ("include", "cause"),
    [("*.typo", "matches no file"), ("../x", "outside"), ("/etc/*", "outside"), (3, "names or globs")],
)
def test_a_bad_include_is_refused_before_anything_is_written(export, tmp_path, include, cause):
    with pytest.raises(modelstow.UsageError, match=cause):
        modelstow.copy(export(1), tmp_path / "b", include=include)
    assert not (tmp_path / "b").exists()


def test_over_http_include_takes_names(server, tmp_path):
    server.files = {**foreign_files(weights()), **OTHERS}
    assert modelstow.copy(f"{server.url}/", tmp_path, include="vocab.txt").carried == ("vocab.txt",)
    with pytest.raises(modelstow.UsageError, match="cannot be listed"):
        modelstow.copy(f"{server.url}/", tmp_path, include="*.txt")
    with pytest.raises(modelstow.ModelNotFoundError, match=r"typo\.txt"):
        modelstow.copy(f"{server.url}/", tmp_path, include="typo.txt")


@pytest.mark.parametrize(
    "reply", [(200, b"<!doctype html><p>Home"), (200, b"Not found"), (403, b""), (400, b""), (500, b"")]
)
def test_a_servers_answer_for_a_missing_file_is_not_taken_for_labels(server, tmp_path, reply):
    server.files = {**foreign_files(weights()), "dict.txt": b"cat"}
    server.on("", lambda request: request.serve() if request.name in server.files else request.reply(*reply))
    assert modelstow.copy(f"{server.url}/model.json", tmp_path).carried == ("dict.txt",)


def test_labels_that_cannot_be_fetched_fail_the_copy(server, tmp_path):
    server.files = foreign_files(weights())
    server.on("labels.txt", lambda request: request.reply(503))
    with pytest.raises(modelstow.StorageError, match=r"labels\.txt"):
        modelstow.copy(f"{server.url}/model.json", tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_restored_version_gets_its_own_labels_back(folder, export, tmp_path):
    versions = [
        folder.copy(export(n, labels), keep_previous=True).version
        for n, labels in enumerate([None, b"cat", b"dog"])
    ]
    for version, labels in [(1, b"cat"), (0, None), (2, b"dog")]:
        folder.restore(versions[version])
        assert named(folder).get("labels.txt") == labels
        assert_weights(folder.load(), weights(version))
    modelstow.copy(
        folder.url, tmp_path / "old", version=versions[1], source_options=folder.options["storage_options"]
    )
    assert (tmp_path / "old/labels.txt").read_bytes() == b"cat"
    folder.prune(grace=0)
    assert named(folder) == {"labels.txt": b"dog"}
    assert len([name for name in folder.names() if name.startswith("beside.")]) == 1


def test_labels_that_were_put_there_by_hand_are_kept_too(folder, export):
    first = folder.save(weights(1))
    folder.put({"labels.txt": b"cat"})
    second = folder.copy(export(2, b"dgo"), keep_previous=True)
    folder.put({"labels.txt": b"dog"})
    for version, labels in [(first, b"cat"), (second, b"dog")]:
        assert folder.restore(version.version).version == version.version == folder.inspect().version
        assert named(folder) == {"labels.txt": labels}


def test_a_save_leaves_the_labels_alone_and_keeps_those_of_the_old_version(enforcing, export):
    enforcing.copy(export(1, b"cat"), label="v1")
    enforcing.put({"labels.txt": b"for the next version"})
    second = enforcing.save(weights(2))
    assert named(enforcing) == {"labels.txt": b"for the next version"}
    enforcing.restore("v1")
    assert named(enforcing) == {"labels.txt": b"cat"}
    enforcing.restore(second.version)
    assert named(enforcing) == {"labels.txt": b"for the next version"}


def test_a_move_carries_each_versions_labels(enforcing, export):
    for number, labels in enumerate([b"cat", b"dog"]):
        enforcing.copy(export(number, labels), "a", label=f"v{number}")
    enforcing.move("a", "b")
    enforcing.restore("v0", "b")
    assert enforcing.get("b/labels.txt") == b"cat"
    assert not any(name.startswith("a/") for name in enforcing.names())


@pytest.mark.parametrize("neighbour", [False, True])
def test_a_file_that_may_belong_to_something_else_is_not_overwritten(folder, export, neighbour):
    folder.put({"labels.txt": b"theirs"})
    for name in ("model.json", "other.json") if neighbour else ():
        folder.save(weights(), name)
    names = folder.names()
    with pytest.raises(modelstow.TargetExistsError, match=r"labels\.txt: .*other contents"):
        folder.copy(export(1, b"ours"))
    assert (folder.names(), folder.get("labels.txt")) == (names, b"theirs")
    folder.copy(export(2, b"theirs"))


def test_labels_that_a_failure_left_out_of_date_are_not_passed_on(folder, export, before, tmp_path):
    folder.copy(export(1, b"cat"))
    before(folder, WRITES, first_time("labels.txt", lambda: fail(PermissionError())))
    with pytest.raises(modelstow.AccessDeniedError, match=r"labels\.txt: the model was published, but"):
        folder.copy(export(2, b"dog"))
    modelstow.copy(folder.url, tmp_path / "copy", source_options=folder.options["storage_options"])
    assert (tmp_path / "copy/labels.txt").read_bytes() == b"dog"
    folder.restore(folder.inspect().version)
    assert named(folder) == {"labels.txt": b"dog"}


def test_the_labels_follow_the_winner_of_a_race(enforcing, export, before):
    before(enforcing, WRITES, first_time("labels.txt", lambda: enforcing.copy(export(2, b"dog"))))
    enforcing.copy(export(1, b"cat"))
    assert_weights(enforcing.load(), weights(2))
    assert named(enforcing) == {"labels.txt": b"dog"}


def test_a_source_that_is_replaced_meanwhile_gives_labels_and_weights_of_one_version(
    make_folder, export, before, tmp_path
):
    folder = make_folder("memory")
    folder.copy(export(1, b"cat"))
    before(
        folder, READS, first_time("labels.txt", lambda: folder.copy(export(2, b"dog"), keep_previous=True))
    )
    modelstow.copy(folder.url, tmp_path / "copy")
    assert_weights(modelstow.load(tmp_path / "copy"), weights(2))
    assert (tmp_path / "copy/labels.txt").read_bytes() == b"dog"


def test_plain_names_stay_reproducible_with_labels(export, tmp_path):
    for name in "ab":
        modelstow.copy(export(1, b"cat"), tmp_path / name, shard_names="plain")
    a, b = ({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()} for name in "ab")
    assert (a, a["labels.txt"], len(a)) == (b, b"cat", 5)


def test_a_move_keeps_private_labels_private(export, tmp_path):
    source = export(1, b"cat")
    (source / "labels.txt").chmod(0o600)
    modelstow.move(source, tmp_path / "b")
    copies = [file for file in (tmp_path / "b").iterdir() if file.read_bytes() == b"cat"]
    assert [file.stat().st_mode & 0o777 for file in copies] == [0o600] * 2


def test_a_browser_is_told_the_type_and_not_to_cache_them(minio, export):
    modelstow.copy(export(1, b"cat"), "s3://models/typed", target_options=minio.options)
    head = minio.client.head_object(Bucket="models", Key="typed/labels.txt")
    assert (head["ContentType"], head["CacheControl"]) == ("text/plain", "no-cache")


def test_too_much_is_refused(export, tmp_path):
    with (export(1) / "huge.dat").open("wb") as file:
        file.truncate(300 << 20)
    with pytest.raises(modelstow.CorruptModelError, match=r"huge\.dat: it is past the limit"):
        modelstow.copy(export(1), tmp_path / "b", include="*.dat")


def test_a_post_says_that_it_left_the_labels(export, server):
    server.on("", lambda request: request.reply(200))
    assert modelstow.copy(export(1, b"cat"), server.url).left == ("labels.txt",)
    with pytest.raises(modelstow.UsageError, match="no files to include"):
        modelstow.copy(export(1, b"cat"), server.url, include="labels.txt")


def test_an_included_file_cannot_take_the_manifests_place(export, tmp_path):
    modelstow.save(weights(2), export(1) / "other.json")
    with pytest.raises(modelstow.UsageError, match="has this name too"):
        modelstow.copy(export(1) / "other.json", tmp_path / "b", include="*.json")
    assert not (tmp_path / "b").exists()


def test_every_copy_of_private_labels_is_private(export, tmp_path):
    site = tmp_path / "site"
    modelstow.save(weights(), site, label="none")
    write_files(site, {"labels.txt": b"secret 0"}).joinpath("labels.txt").chmod(0o600)
    for number in (1, 2):
        modelstow.copy(export(number, b"secret %d" % number), site, label=f"v{number}")
    modelstow.move(site, tmp_path / "moved")
    (tmp_path / "moved/labels.txt").unlink()
    modelstow.restore(tmp_path / "moved", "v1")
    copies = [file for file in (tmp_path / "moved").iterdir() if file.read_bytes().startswith(b"secret")]
    assert [file.stat().st_mode & 0o777 for file in copies] == [0o600] * 4


@pytest.mark.parametrize("labels", [None, b"cat"])
def test_a_model_that_was_taken_without_its_own_copies_still_works(export, tmp_path, labels):
    site = tmp_path / "site"
    modelstow.copy(export(1, b"cat"), site, label="v1")
    for file in [*site.glob("beside.*"), *([] if labels else [site / "labels.txt"])]:
        file.unlink()
    assert modelstow.copy(site, tmp_path / "copy").carried == (("labels.txt",) if labels else ())
    modelstow.copy(export(2, b"dog"), site)
    modelstow.restore(site, "v1")
    assert [file.read_bytes() for file in site.glob("labels.txt")] == ([labels] if labels else [])
