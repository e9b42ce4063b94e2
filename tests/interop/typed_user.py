"""A user's program, which `tox -e types` checks with strict mypy against the installed wheel."""

from pathlib import Path
from typing import Any, assert_type

from numpy.typing import NDArray

import modelstow

model = modelstow.load(Path("m"), weights=["a*"], progress=lambda done, total: print(done / total))
assert_type(model, modelstow.ModelArtifacts)
assert_type(model.weights["a"], NDArray[Any] | modelstow.StringTensor)
assert_type(modelstow.StringTensor(["a"]).data(), list[str])
assert_type(modelstow.save(model, "memory://m", quantize={"uint8": ["a*"]}).quantized[0].max_error, float)
assert_type(modelstow.list_models("."), dict[str, modelstow.ModelInfo])
assert_type(modelstow.get_handler("m").load(), modelstow.ModelArtifacts)
assert_type(modelstow.load_frozen_model("m", cache=True).inputs[0].key, str)
assert_type(modelstow.convert("m.keras", "web", quantize="float16").max_difference, float)
assert_type(modelstow.export("web", "m.onnx", cache=True).max_difference, float | None)


async def serve() -> None:
    assert_type(await modelstow.aio.load("m", cache=True), modelstow.ModelArtifacts)
    await modelstow.aio.load("m", cahce=True)  # type: ignore[call-arg]


# Strict mypy reports an ignore that is not needed, so each of these must be an error.
modelstow.load("m", wieghts=[])  # type: ignore[call-arg]
modelstow.load_frozen_model("m", cahce=True)  # type: ignore[call-arg]
modelstow.save(model, "m", shard_names="odd")  # type: ignore[arg-type]
print(modelstow.no_such_name)  # type: ignore[attr-defined]
