"""Small corpora whose documents can be told apart, and checks of the order contract for any recipe."""

import functools
import hashlib
import itertools
import json
import random

import numpy as np
import tokenizers

import tokenloom as tl
from support.data import SMALL_TOKENIZER, write_jsonl

EOS = 0
WORDS = ["the", "loom", "river", "of", "threads", "and", "salt", "water", "light", "year", "川", "5 cm"]


@functools.cache
def small_tokenizer():
    return tl.Tokenizer.load(SMALL_TOKENIZER)


@functools.cache
def reference():
    return tokenizers.Tokenizer.from_file(str(SMALL_TOKENIZER / "tokenizer.json"))


def reference_ids(text):
    return reference().encode(text, add_special_tokens=False).ids


def make_texts(tag, count, words=(0, 12)):
    """Each begins with its name, such as "a17"."""
    rng = random.Random(tag)
    return [" ".join([f"{tag}{i}", *rng.choices(WORDS, k=rng.randint(*words))]) for i in range(count)]


def write_source(folder, tag, sizes, words=(0, 12), suffix=".jsonl"):
    """The folder `tag`, with one file for each of `sizes`."""
    texts = iter(make_texts(tag, sum(sizes), words))
    for number, size in enumerate(sizes):
        write_jsonl(folder / tag / f"{number:04}{suffix}", itertools.islice(texts, size))
    return folder / tag


def make_loader(recipe=None, /, **keys):
    return tl.Loader(**{"tokenizer": small_tokenizer(), "seq_len": 16, **(recipe or {}), **keys})


def split_rows(batch):
    """A batch's rows, in a form that compares and hashes."""
    arrays = {name: value for name, value in batch.items() if np.ndim(value) == 2}
    count = len(next(iter(arrays.values())))
    return [tuple((name, tuple(array[i].tolist())) for name, array in arrays.items()) for i in range(count)]


class Job:
    """The loaders of all ranks, stepped together."""

    def __init__(self, recipe, ranks=1, state=None, **keys):
        self.loaders = [make_loader(recipe, dp_rank=rank, dp_size=ranks, **keys) for rank in range(ranks)]
        if state is not None:
            for loader in self.loaders:
                loader.load_state_dict(state)

    def take(self, steps=None):
        """The rows of the next steps, in the sequence's order and without filler."""
        first = self.loaders[0].stats()["rows"]
        streams = [list(itertools.islice(loader, steps)) for loader in self.loaders]
        rows = [
            row
            for batches in zip(*streams, strict=True)
            for across_ranks in zip(*map(split_rows, batches), strict=True)
            for row in across_ranks
        ]
        return rows[: self.loaders[0].stats()["rows"] - first]

    def state(self):
        return json.loads(json.dumps([loader.state_dict() for loader in self.loaders]))


def all_rows(recipe=None, /, **keys):
    return Job({**(recipe or {}), **keys}).take()


def check_restores_at_every_step(recipe, ranks=2, batch_size=2):
    """Resumes with other world and batch sizes, and then resumes the resumed run."""
    whole = all_rows(recipe)
    assert len(whole) > ranks * batch_size
    job = Job(recipe, ranks, batch_size=batch_size)
    done = 0
    for step in itertools.count():
        resumed = Job(recipe, 1 + step % 3, job.state(), batch_size=1 + step % 4)
        rows = resumed.take(1) if done < len(whole) else []
        rows += Job(recipe, 1 + (step + 1) % 2, resumed.state(), batch_size=5).take()
        assert rows == whole[done:], f"after step {step}"
        if done == len(whole):
            return
        done += len(job.take(1))


def tokens_of(rows):
    """The rows' input ids, joined, without padding."""
    rows = map(dict, rows)
    return [
        token
        for row in rows
        for token, real in zip(row["input_ids"], row.get("attention_mask") or row["segment_ids"], strict=True)
        if real
    ]


def texts_of(rows):
    """The documents of rows that hold whole documents or a whole stream."""
    groups = itertools.groupby(tokens_of(rows), lambda token: token == EOS)
    return [reference().decode(list(ids)) for is_eos, ids in groups if not is_eos]


def names_of(rows):
    return [text.split()[0] for text in texts_of(rows)]


def places_in(value):
    """Each container within a JSON value, with each of its keys."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield value, key
        yield from places_in(item)


def digest(rows):
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]
