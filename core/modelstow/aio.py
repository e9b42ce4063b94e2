"""modelstow's verbs as coroutines. They take the same arguments, and run on the same engine.

A cancelled call stops within a second and publishes nothing. Once it has begun to publish, it is too late
to cancel it: it goes on to its end, and returns or raises as usual.
"""

import modelstow

from ._background import in_the_background

__all__ = [
    "convert",
    "copy",
    "diff",
    "digest",
    "export",
    "from_files",
    "inspect",
    "list_models",
    "load",
    "load_frozen_model",
    "move",
    "prune",
    "remove",
    "restore",
    "save",
    "verify",
    "versions",
]

convert = in_the_background(modelstow.convert)
copy = in_the_background(modelstow.copy)
diff = in_the_background(modelstow.diff)
digest = in_the_background(modelstow.digest)
export = in_the_background(modelstow.export)
from_files = in_the_background(modelstow.from_files)
inspect = in_the_background(modelstow.inspect)
list_models = in_the_background(modelstow.list_models)
load = in_the_background(modelstow.load)
load_frozen_model = in_the_background(modelstow.load_frozen_model)
move = in_the_background(modelstow.move)
prune = in_the_background(modelstow.prune)
remove = in_the_background(modelstow.remove)
restore = in_the_background(modelstow.restore)
save = in_the_background(modelstow.save)
verify = in_the_background(modelstow.verify)
versions = in_the_background(modelstow.versions)
