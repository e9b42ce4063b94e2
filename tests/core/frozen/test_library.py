import os
import re
import subprocess
from pathlib import Path

import pytest

from modelstow._frozen.binding.graph import op_definition
from modelstow.tensors import library_path
from tests.core.frozen.graphs import LANGID, python
from tests.support.needs import ROOT, require, require_program

NATIVE = ROOT / "core" / "modelstow" / "_native"
TRY_TO_RUN = """
import sys, modelstow
assert modelstow.load(sys.argv[1]).weights
try:
    modelstow.load_frozen_model(sys.argv[1])
except modelstow.MissingDependencyError as error:
    print(error)
"""


def compile_against_real_headers(declarations, folder):
    beside = Path(library_path()).parent
    places = [beside / "include", beside.parent / "include", Path("/usr/local/include")]
    include = require(
        next((p for p in places if (p / "tensorflow/c/c_api.h").exists()), None), "TF's headers"
    )
    # The stand-ins get other names, so that both sets of types can be compared.
    stand_ins = (NATIVE / "tf_types.h").read_text().replace("TF_", "Our_").replace("#pragma once", "")
    facts = [f"sizeof(TF_{name}) == sizeof(Our_{name})" for name in ("TString", "Code", "DataType")]
    facts += ["(int)TF_STRING == Our_STRING", "(int)TF_OK == Our_OK"]
    for name, fields in {
        "Buffer": ["data", "length", "data_deallocator"],
        "Output": ["oper", "index"],
    }.items():
        facts.append(f"sizeof(TF_{name}) == sizeof(Our_{name})")
        facts += [f"offsetof(TF_{name}, {field}) == offsetof(Our_{name}, {field})" for field in fields]
    functions = re.findall(r"\(\*(TF_\w+)\)", declarations)
    facts += [f"__builtin_types_compatible_p(__typeof__(ms_tf.{f}), __typeof__(&{f}))" for f in functions]
    lines = ['#include "tensorflow/c/c_api.h"', stand_ins, declarations.replace("#pragma once", "")]
    (folder / "check.c").write_text("\n".join([*lines, *(f'_Static_assert({f}, "{f}");' for f in facts)]))
    command = [require_program("cc"), "-fsyntax-only", f"-I{include}", folder / "check.c"]
    return subprocess.run(command, capture_output=True, text=True)


def test_our_declarations_match_the_real_headers(tmp_path):
    declarations = (NATIVE / "tf_api.h").read_text()
    done = compile_against_real_headers(declarations, tmp_path)
    assert done.returncode == 0, done.stderr
    done = compile_against_real_headers(declarations.replace("int64_t (*TF_Dim)", "int (*TF_Dim)"), tmp_path)
    assert done.returncode != 0
    assert "TF_Dim" in done.stderr


def test_every_allowed_op_exists():
    from modelstow._frozen.graph.allowed import ALLOWED_OPS
    from modelstow._frozen.graph.rewriting import REWRITES

    assert [op for op in ALLOWED_OPS - REWRITES.keys() if op_definition(op) is None] == []


def test_tensorflow_is_never_imported():
    code = (
        "import sys, modelstow; modelstow.load_frozen_model(sys.argv[1]).predict(['x']); print(*sys.modules)"
    )
    assert "tensorflow" not in python(code, LANGID).stdout.split()


@pytest.mark.parametrize(
    ("prelude", "variables", "cause"),
    [
        ("", {"MODELSTOW_LIBTENSORFLOW": "/no/such/library.so"}, "MODELSTOW_LIBTENSORFLOW names"),
        (
            "import _cffi_backend as m, os; os.environ['MODELSTOW_LIBTENSORFLOW'] = m.__file__",
            {},
            "has no TF_",
        ),
        ("import sys; sys.modules['google.protobuf'] = None", {}, "needs protobuf"),
        (
            "import sys; sys.modules['tensorflow'] = None\n"
            "from modelstow._frozen.binding import library; library._ON_SYSTEM = 'libabsent.so'",
            {"MODELSTOW_LIBTENSORFLOW": ""},
            "needs libtensorflow",
        ),
    ],
)
def test_a_missing_part_says_what_to_install(prelude, variables, cause):
    message = python(prelude + TRY_TO_RUN, LANGID, env=os.environ | variables).stdout
    assert cause in message
    assert 'pip install "modelstow[tensorflow]"' in message
