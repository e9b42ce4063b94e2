import importlib.metadata
import json
import shutil
import sys
import textwrap

import pytest
from click.testing import CliRunner

import modelstow
import modelstow_plugins
from modelstow._cli import main
from modelstow._plugins.choice import choose
from modelstow._plugins.discovery import installed_plugins
from tests.support.models import assert_weights, foreign_files, weights
from tests.support.processes import python

GOOD = """
import modelstow

class Store:
    def __init__(self, url): pass
    def read(self, url): raise PermissionError(__name__)

def open_store(url) -> "Store":
    return Store(url)

@modelstow.hookimpl
def modelstow_backends():
    return [modelstow.Backend(schemes=({scheme!r},), open=open_store, priority={priority})]
"""


def good(scheme, priority=0):
    return GOOD.format(scheme=scheme, priority=priority)


@pytest.fixture
def install(tmp_path, monkeypatch):
    packages = []

    def add(package, entry_point, code):
        (tmp_path / f"{package}.py").write_text(textwrap.dedent(code))
        (metadata := tmp_path / f"{package}-1.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[modelstow]\n{entry_point} = {package}\n")
        monkeypatch.syspath_prepend(tmp_path)
        packages.append(package)
        installed_plugins.cache_clear()

    yield add
    for package in packages:
        sys.modules.pop(package, None)
    installed_plugins.cache_clear()


def served_by(url):
    with pytest.raises(modelstow.AccessDeniedError) as caught:
        modelstow.load(url)
    return str(caught.value).rpartition(" ")[2]


def survey():
    return {row["scheme"]: row for row in json.loads(CliRunner().invoke(main, ["plugins", "--json"]).output)}


def test_precedence(install, register):
    install("low", "same", good("memory"))
    assert served_by("MEMORY://m") == "low"
    install("high", "same", good("memory", 5))
    install("over_fsspec", "same", good("zip"))
    assert (served_by("memory://m"), served_by("zip://m")) == ("high", "over_fsspec")
    assert survey()["memory"] == {
        "scheme": "memory",
        "package": "high",
        "abilities": ["load"],
        "problem": None,
    }
    register("memory", sys.modules["low"].Store)
    assert served_by("memory://m") == "low"


def test_a_tie_names_both_packages_when_the_scheme_is_used(install, tmp_path):
    install("one", "kv", good("kv"))
    install("two", "kv", good("kv"))
    modelstow.save(weights(), tmp_path / "fine")
    with pytest.raises(modelstow.PluginError, match=r"(one and two|two and one) tie"):
        modelstow.load("kv://m")
    assert "tie" in survey()["kv"]["problem"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit(1)", "SystemExit"),
        ("def oops(:", "SyntaxError"),
        (good("x1").replace("modelstow_backends", "modelstow_backend"), "unknown hook 'modelstow_backend'"),
        (good("x1").replace("@modelstow.hookimpl", ""), "marked @modelstow.hookimpl"),
        (good("x1").replace("backends()", "backends(extra)"), "extra"),
        (good("x1").replace("return [", "return [1, "), "list of modelstow.Backend"),
        (good("x1://"), "without '://'"),
    ],
)
@pytest.mark.parametrize("scheme", ["kv", "sftp", "memory"])
def test_a_broken_plugin_fails_alone_and_does_not_fall_back(install, code, cause, scheme):
    install("broken", scheme, code)
    install("healthy", scheme, good("other"))
    assert served_by("other://m") == "healthy"
    with pytest.raises(modelstow.PluginError, match=f"package broken is broken.*{cause}"):
        modelstow.load(f"{scheme}://127.0.0.1/m")
    assert cause in survey()[scheme]["problem"]
    assert cause in CliRunner().invoke(main, ["plugins"]).output


def test_an_unknown_scheme_lists_the_known_ones_and_broken_plugins(install):
    install("broken", "acme", "1 / 0")
    with pytest.raises(modelstow.UnknownSchemeError, match=r"'nope'.*file, .*https, memory, s3.*'acme'"):
        modelstow.load("nope://m")


@pytest.mark.parametrize(("scheme", "module", "extra"), [("s3", "boto3", "s3"), ("gs", "gcsfs", "gcs")])
def test_a_missing_extra_gives_the_install_command(monkeypatch, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(modelstow.MissingDependencyError, match=rf'pip install "modelstow\[{extra}\]"'):
        modelstow.load(f"{scheme}://bucket/m", storage_options={"endpoint_url": "http://127.0.0.1:1"})
    assert "pip install" in survey()[scheme]["problem"]


def test_an_unknown_option_lists_the_known_ones():
    with pytest.raises(TypeError, match=r"unknown storage option 'header'.*'headers'"):
        modelstow.get_handler("http://127.0.0.1/m", header={})


def test_read_alone_is_enough_and_other_methods_are_left_alone(register):
    class Reader:
        download = copy = join = split = normalize = None

        def read(self, url):
            return foreign_files(weights())[url.removeprefix("ro://m/")]

    register("ro", lambda url: Reader())
    assert_weights(modelstow.load("ro://m"), weights())
    with pytest.raises(modelstow.UsageError, match="has no write"):
        modelstow.save(weights(), "ro://m")


def test_unregistering_takes_back_that_registration_and_not_an_equal_one():
    first, second = (modelstow.Backend(("twice",), open) for open in (dict, list))
    undo = [modelstow.register(backend) for backend in (first, second, first)]
    undo.pop()()
    assert choose("twice")[0] is second
    for unregister in undo:
        unregister()


def test_a_frozen_application_without_package_metadata(tmp_path):
    code = """
    import importlib.metadata, sys
    importlib.metadata.Distribution.discover = lambda **options: iter(())
    import modelstow
    modelstow.save({"w": [1]}, sys.argv[1])
    print(modelstow.load(sys.argv[1]).weights["w"], modelstow.__version__)
    """
    assert python(code, tmp_path) == f"[1] {importlib.metadata.version('modelstow')}\n"


def test_the_list_for_frozen_applications_is_the_packages_own():
    declared = importlib.metadata.distribution("modelstow").entry_points.select(group="modelstow")
    assert {point.name: point.value for point in declared} == modelstow_plugins.ENTRY_POINTS


FORMAT = """
import modelstow
from modelstow.plugin import Outline

def lower(model, custom_layers):
    raise modelstow.UnsupportedModelError(f"{{__name__}} got {{sorted(custom_layers)}}")

def outline(topology, weights):
    return Outline(inputs=(modelstow.TensorInfo(__name__, "x:0", "float32", (len(weights),)),))

@modelstow.hookimpl
def modelstow_formats():
    recognize = lambda topology: "model_config" in topology
    return [modelstow.Format("mine", recognize=recognize, lower=lower, outline=outline, priority={priority})]
"""


def test_a_format_plugin_beats_the_built_in_one_and_two_can_tie(install, tmp_path):
    model = modelstow.ModelArtifacts({"w": [1.0]}, model_topology={"model_config": {}})
    modelstow.save(model, tmp_path / "model")
    install("first_format", "mine", FORMAT.format(priority=0))

    assert [(x.key, x.shape) for x in modelstow.inspect(tmp_path / "model").inputs] == [
        ("first_format", (1,))
    ]
    with pytest.raises(modelstow.UnsupportedModelError, match=r"first_format got \['Own'\]"):
        modelstow.FrozenModel(model, custom_layers={"Own": print})
    listed = [line.split() for line in CliRunner().invoke(main, ["plugins"]).output.splitlines()]
    assert ["layers", "modelstow", "-", "run", "convert"] in listed
    assert ["mine", "first_format", "-", "run", "convert"] in listed

    install("second_format", "mine", FORMAT.format(priority=0))
    with pytest.raises(modelstow.PluginError, match="tie for this kind of model"):
        modelstow.FrozenModel(model)


def test_an_open_given_by_name_is_imported_only_for_its_scheme(install, tmp_path):
    (tmp_path / "late_store.py").write_text(good("late"))
    announcing = "import modelstow\nmodelstow_backends = modelstow.hookimpl(lambda: [modelstow.Backend({})])"
    install("announcer", "late", announcing.format("'late', 'late_store:open_store'"))
    install("mistyped", "typo", announcing.format("'typo', 'late_store:nothing'"))

    modelstow.save(weights(), tmp_path / "model")
    assert "late_store" not in sys.modules
    assert served_by("late://m") == "late_store"
    with pytest.raises(modelstow.PluginError, match=r"'late_store:nothing' is broken \(AttributeError"):
        modelstow.load("typo://m")
    assert "is broken" in CliRunner().invoke(main, ["plugins"]).output
    del sys.modules["late_store"]


@pytest.mark.parametrize("place", ["zip", "egg-info", "finder"])
def test_plugins_are_found_wherever_their_metadata_is(place, tmp_path):
    folder = tmp_path / "packages"
    metadata = folder / ("modelstow_kv.egg-info" if place == "egg-info" else "kv-1.dist-info")
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: kv\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[modelstow]\nkv = kv\n")
    (tmp_path / "kv.py").write_text(good("kv"))
    shutil.make_archive(folder, "zip", folder)
    code = """
    import sys
    from importlib.metadata import Distribution
    folder, place = sys.argv[1:]
    class Finder:
        find_spec = lambda *_: None
        find_distributions = lambda *_: [Distribution.at(f"{folder}/packages/kv-1.dist-info")]
    sys.meta_path += [Finder()] * (place == "finder")
    sys.path += [folder, {"zip": f"{folder}/packages.zip", "egg-info": f"{folder}/packages"}.get(place, "")]
    from modelstow._plugins.choice import known_schemes
    print(*known_schemes())
    """
    assert {"kv", "file"} <= set(python(code, tmp_path, place).split())
