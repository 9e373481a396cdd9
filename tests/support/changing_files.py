"""A folder whose files come, go and are edited, and whose every document fills exactly one row."""

import itertools
import json
import random

from support.loaders import Job

BASE = 200  # A document's two tokens are its number's digits.


class Folder:
    def __init__(self, path, sizes, seed=0):
        self.path, self.rng, self.files = path, random.Random(seed), {}
        self._numbers = itertools.count()
        path.mkdir(parents=True)
        for place, size in enumerate(sizes):
            self.add(size, f"{place:04}.jsonl")

    def write(self, name, documents):
        self.files[name] = documents
        records = (
            {"input_ids": [10 + n // BASE, 10 + n % BASE], "filler": "x" * (n * n % 41)} for n in documents
        )
        (self.path / name).write_text("".join(json.dumps(record) + "\n" for record in records))

    def new_documents(self, count):
        return list(itertools.islice(self._numbers, count))

    def add(self, size, name=None):
        documents = self.new_documents(size)
        name = name or f"{self.rng.randrange(len(self.files) + 1):04}-{documents[0]}.jsonl"
        self.write(name, documents)
        return name

    def remove(self, name):
        (self.path / name).unlink()
        return self.files.pop(name)

    def documents(self):
        return [number for name in sorted(self.files) for number in self.files[name]]

    def recipe(self, **keys):
        return {
            "sources": [{"path": self.path, "template": "tokens"}],
            "seq_len": 3,
            "layout": "concat",
            **keys,
        }


def numbers_of(rows):
    ids = (dict(row)["input_ids"] for row in rows)
    return [(row[0] - 10) * BASE + row[1] - 10 for row in ids]


def go_on(state, recipe, ranks=1):
    job = Job(recipe, ranks)
    for loader in job.loaders:
        loader.load_state_dict(state, allow_changes=True)
    return job
