import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, own_files, tuned, weights

PIN = modelstow.digest(modelstow.ModelArtifacts(weights()))
OTHER = "sha256:" + "0" * 64


def calls(url, target, **options):
    return [
        lambda digest: modelstow.load(url, digest=digest, **options),
        lambda digest: modelstow.load(url, digest=digest, mmap=True, verify_checksums=False, **options),
        lambda digest: modelstow.load(url, digest=digest, weights="w0", **options),
        lambda digest: modelstow.verify(url, digest=digest, **options),
        lambda digest: modelstow.copy(
            url, target, digest=digest, source_options=options.get("storage_options")
        ),
    ]


def test_each_verb_gives_the_pinned_content_or_an_error(hosted, tmp_path):
    hosted.put(foreign_files(weights()))
    for call in calls(hosted.url, tmp_path / "copy", **hosted.options):
        with pytest.raises(
            modelstow.CorruptModelError, match=rf"model\.json: .*its digest is {PIN}, not {OTHER}"
        ):
            call(OTHER)
        assert not (tmp_path / "copy").exists()
        call(PIN)


def test_a_backend_of_whole_models_is_pinned_too(tmp_path):
    class Box:
        def load(self):
            return modelstow.ModelArtifacts(weights())

    assert modelstow.digest(Box()) == PIN
    for call in calls(Box(), tmp_path):
        with pytest.raises(modelstow.CorruptModelError, match="not the pinned model"):
            call(OTHER)
        call(PIN)


def test_a_pinned_part_is_checked_whole_and_cannot_replace_its_source(tmp_path):
    modelstow.save(weights(), tmp_path)
    part = modelstow.load(tmp_path, digest=PIN, weights="w0")
    assert_weights(part, {"w0": weights()["w0"]})
    with pytest.raises(modelstow.UsageError, match="lose the others"):
        modelstow.save(part, tmp_path)
    modelstow.save(tuned(weights()), tmp_path)
    with pytest.raises(modelstow.CorruptModelError):
        modelstow.load(tmp_path, digest=PIN, weights="w0")


def test_a_copy_sends_the_bytes_that_it_checked(server, make_folder):
    def swap_the_source(done, total):  # First called after the check, and before any shard is written.
        server.files = foreign_files(weights(1))

    server.files, folder = foreign_files(weights()), make_folder("memory")
    server.on("", lambda request: request.serve(etag=False))
    folder.copy(f"{server.url}/model.json", digest=PIN, quantize={"float32": True}, progress=swap_the_source)
    assert_weights(folder.load(), weights())


def test_nothing_else_enters_or_leaves_the_cache(server, tmp_path):
    server.files = own_files(weights(), tmp_path / "made")
    url, cache = f"{server.url}/model.json", {"cache": tmp_path / "cache"}
    with pytest.raises(modelstow.CorruptModelError):
        modelstow.load(url, digest=OTHER, **cache)
    with pytest.raises(modelstow.ModelNotFoundError):
        modelstow.load(url, offline=True, **cache)
    assert list(modelstow.load(url, digest=PIN, weights="w1", **cache).weights) == ["w1"]
    for offline in (False, True):
        with pytest.raises(modelstow.CorruptModelError, match="not the pinned model"):
            modelstow.load(url, digest=OTHER, offline=offline, **cache)
    assert_weights(modelstow.load(url, digest=PIN, offline=True, **cache), weights())


def test_a_pin_sees_a_change_that_hides_from_the_cache(server, tmp_path):
    new = weights()
    new["w2"][-1] += 1
    server.on("", lambda request: request.reply(200, server.files[request.name], {"ETag": f'"{"a" * 32}"'}))
    for values in (weights(), new):
        server.files, pin = foreign_files(values), modelstow.digest(modelstow.ModelArtifacts(values))
        for offline in (False, True):
            assert_weights(
                modelstow.load(f"{server.url}/model.json", digest=pin, cache=tmp_path, offline=offline),
                values,
            )


@pytest.mark.parametrize("digest", ["", "abc", "0" * 64, "md5:" + "0" * 64, f"{OTHER}\n", b"x"])
def test_a_malformed_digest_is_refused(tmp_path, digest):
    for call in calls(tmp_path, tmp_path / "copy"):
        with pytest.raises(modelstow.UsageError, match="64 hex digits"):
            call(digest)
