"""Runs the installed tokenloom through its public interface, and says what came out.

The recorder and the tests share this, so that both look at the same things.
"""

import contextlib
import hashlib
import inspect
import io
import itertools
import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

import tokenloom as tl
from tokenloom.cli import main


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _rows_of(batch):
    arrays = {name: value for name, value in sorted(batch.items()) if np.ndim(value) == 2}
    names = str([(name, str(array.dtype)) for name, array in arrays.items()]).encode()
    return [
        hashlib.sha256(b"|".join([names, *(part.tobytes() for part in row)])).hexdigest()[:16]
        for row in zip(*arrays.values(), strict=True)
    ]


class Job:
    """The loaders of all ranks, stepped together. A recipe with no `seq_len` is one of `tl.records`."""

    def __init__(self, recipe, ranks=1, batch_size=4, state=None, allow_changes=False):
        self.has_batches = "seq_len" in recipe
        self.has_lanes = "lanes" in recipe
        make, keys = (tl.Loader, {"batch_size": batch_size}) if self.has_batches else (tl.records, {})
        self.loaders = [make(**recipe, **keys, dp_rank=rank, dp_size=ranks) for rank in range(ranks)]
        self.batch_keys = []  # Those that describe a whole batch, such as `cu_seq_lens_q`.
        for loader in self.loaders if state else []:
            loader.load_state_dict(state, allow_changes=allow_changes)

    def take(self, steps=None):
        """A hash for each row of the next steps, in the sequence's order and without filler."""
        first, rows = self.row, []
        for batches in itertools.zip_longest(*[list(itertools.islice(one, steps)) for one in self.loaders]):
            if self.has_batches:
                rows += itertools.chain(*zip(*map(_rows_of, batches), strict=True))
                self.batch_keys.append(
                    {name: np.asarray(v).tolist() for name, v in batches[0].items() if np.ndim(v) < 2}
                )
            else:
                rows += map(digest, batches)
        return rows[: self.row - first]

    @property
    def row(self):
        return self.loaders[0].stats()["rows"]

    def state(self):
        """Every rank's, where they differ."""
        states = [loader.state_dict() for loader in self.loaders]
        return json.loads(json.dumps(states if self.has_lanes else states[0]))

    def stats(self, *left_out):
        # The first release counted repeats and passes wrongly with lanes.
        left_out += ("documents_repeated", "passes") * self.has_lanes
        counts = self.loaders[0].stats()
        for group in (counts, *counts["sources"].values()):
            for key in left_out:
                group.pop(key, None)
        return counts


def run_to_end(job, *left_out):
    rows = job.take()
    seen = {"count": len(rows), "rows": digest(rows), "batch keys": digest(job.batch_keys)}
    return rows, {**seen, "stats": job.stats(*left_out)}


def run_command(*arguments):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.suppress(SystemExit):
        assert main(arguments) == 0
    return printed.getvalue()


def command_output(command, out):
    """The summary, and a hash of each file of tokens. Arrow files count by their rows, not their bytes."""
    summary = json.loads(run_command(*command.split(), str(out), "--json", "--quiet"))
    del summary["seconds"]
    files = {}
    for file in sorted(Path(out).iterdir()):
        if file.suffix == ".arrow":
            files[file.name] = digest(pa.ipc.open_stream(file.read_bytes()).read_all().to_pylist())
        elif file.suffix in (".tokens", ".bin", ".idx"):
            files[file.name] = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    return {"summary": summary, "files": files}


def store_contents(folder):
    store = tl.Store(folder)
    store.verify()
    ids = [document.tolist() for document in store]
    texts = [store.tokenizer.decode(document) for document in ids]
    return {"documents": len(store), "tokens": store.num_tokens, "ids": digest(ids), "texts": digest(texts)}


def parameters(function):
    """Each parameter's kind, and its default's `repr` or None."""
    return {
        name: [parameter.kind.name, None if parameter.default is parameter.empty else repr(parameter.default)]
        for name, parameter in inspect.signature(function).parameters.items()
    }


def flags(*command):
    """The flags that `--help` lists, each with its choices."""
    text = run_command(*command, "--help")
    return {
        flag: choices.split(",") if choices else []
        for flag, choices in re.findall(r"^  (?:-\w, )?(--[\w-]+)(?: \{(.*?)\})?", text, re.MULTILINE)
    }
