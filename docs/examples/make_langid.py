"""Make `langid/`, a small graph model that guesses the programming language of a snippet.

It is naive Bayes over the words and signs in the samples below: an example, not a serious classifier.

Usage: python make_langid.py FOLDER
"""

import base64
import re
import sys

import numpy as np

import modelstow

SAMPLES = {
    "c": [
        '#include <stdio.h>\nint main(void) { printf("%d", count); return 0; }',
        "#include <stdlib.h>\nchar *name = malloc(sizeof *name); if (name == NULL) return -1; free(name);",
        "#define LIMIT 8\ntypedef struct { unsigned int size; char *data; } buffer;",
        "static void clear(struct node *item) { for (int i = 0; i < item->size; i++) item->data[i] = 0; }",
        "size_t length = strlen(text); const char *end = text + length; int total = 0;",
    ],
    "go": [
        'package main\nimport "fmt"\nfunc main() { fmt.Println("hello") }',
        "func load(path string) error { data, err := read(path)\nif err != nil { return err } }",
        "type Point struct { X int }\nfor _, item := range items { total += item }",
        "done := make(chan bool)\ngo func() { defer close(done) }()\nvar names []string",
        'package store\nfunc (s *Store) Size() int { fmt.Printf("%d", s.size) }',
    ],
    "javascript": [
        'const total = items.map((item) => item.size); console.log("total", total);',
        "function greet(name) { if (name === undefined) return null; let text = name.length; }",
        "export default async function load(url) { const reply = await fetch(url); }",
        'const path = require("path"); document.getElementById("box"); var self = this;',
        "let count = 0; items.forEach(function (item) { console.log(new Date(), this.count); });",
    ],
    "python": [
        "import os\ndef main():\n    for name in os.listdir():\n        print(name)",
        "class Box:\n    def __init__(self, size):\n        self.size = size",
        "from pathlib import Path\nwith open(path) as file:\n    lines = [line for line in file]",
        "import sys\ndef sign(x):\n    if x is None:\n        return False\n    elif not x:\n        pass",
        'import numpy as np\nfor i in range(len(rows)):\n    print("row", i, True)',
    ],
    "shell": [
        '#!/bin/sh\nfor file in *.txt; do echo "$file"; done',
        'if [ -f "$HOME/notes" ]; then cat notes | grep todo; fi',
        'cd /tmp && mkdir -p build && ls -l | grep log; echo "$PATH"',
        '#!/bin/bash\nset -e\nexport NAME="$1"\nsudo rm -f old',
        "while read line; do echo $line | sed s/a/b/; done",
    ],
    "sql": [
        "SELECT name, COUNT(*) FROM users WHERE age > 30 GROUP BY name ORDER BY name;",
        "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL);",
        "INSERT INTO users VALUES (1); UPDATE users SET age = 2 WHERE id = 1;",
        "select * from orders join users on id = owner where total > 0 order by total limit 5;",
        "SELECT * FROM orders JOIN users ON id = owner AND total > 0; DELETE FROM orders;",
    ],
}
BOUNDARY, SPACES = r"\b", " \t\r\n"


def tokens(text):
    """What the graph's first two ops compute: words, and runs of signs."""
    return set(re.sub(BOUNDARY, " ", text, flags=re.ASCII).split())


def train():
    seen = [[tokens(sample) for sample in samples] for samples in SAMPLES.values()]
    vocabulary = sorted(set().union(*(sample for language in seen for sample in language)))
    counts = [[sum(token in sample for sample in language) for language in seen] for token in vocabulary]
    smoothed = np.array(counts) + 0.1
    return vocabulary, np.log(smoothed / smoothed.sum(axis=0)).round(3).astype(np.float32)


def node(name, op, *inputs, **attributes):
    return {"name": name, "op": op, "input": list(inputs), "attr": attributes}


def text(value):
    return {"s": base64.b64encode(value.encode()).decode()}


def build():
    vocabulary, log_likelihoods = train()
    weights = {
        "log_likelihoods": log_likelihoods,
        "vocabulary": vocabulary,
        "languages": list(SAMPLES),
        "spaces": SPACES,
        "zero": np.int32(0),
        "one": np.int32(1),
        "off": np.float32(0),
        "on": np.float32(1),
    }
    floats, any_length = {"type": "DT_FLOAT"}, {"shape": {"dim": [{"size": "-1"}]}}
    spacing = {"pattern": text(BOUNDARY), "rewrite": text(" "), "replace_global": {"b": True}}
    nodes = [
        node("code", "Placeholder", dtype={"type": "DT_STRING"}, shape=any_length),
        *(node(name, "Const") for name in weights),
        node("spaced", "StaticRegexReplace", "code", **spacing),
        node("tokens", "StringSplit", "spaced", "spaces", skip_empty={"b": True}),
        node("column", "ExpandDims", "tokens:1", "one"),
        node("matches", "Equal", "column", "vocabulary"),
        node("hits", "Cast", "matches", DstT=floats),
        node("snippet", "GatherV2", "tokens:0", "zero", "one"),
        node("batch", "Size", "code"),
        node("owners", "OneHot", "snippet", "batch", "on", "off", T=floats),
        node("counts", "MatMul", "owners", "hits", transpose_a={"b": True}),
        node("present", "Minimum", "counts", "on"),
        node("logits", "MatMul", "present", "log_likelihoods"),
        node("scores", "Softmax", "logits"),
        node("best", "ArgMax", "scores", "one"),
        node("language", "GatherV2", "languages", "best", "zero"),
        node("confidence", "Max", "scores", "one"),
    ]
    return modelstow.ModelArtifacts(
        weights,
        format="graph-model",
        generated_by="make_langid.py",
        model_topology={"node": nodes, "versions": {}},
        signature={
            "inputs": {"code": {"name": "code:0", "dtype": "DT_STRING", "tensorShape": any_length["shape"]}},
            "outputs": {name: {"name": f"{name}:0"} for name in ("language", "confidence")},
        },
    )


if __name__ == "__main__":
    modelstow.save(build(), sys.argv[1], quantize={"float16": "log_likelihoods"}, shard_names="plain")
