"""Runs the commands in this process."""

import json
from typing import NamedTuple

from support.data import SMALL_TOKENIZER
from support.stores import run


class Result(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    return Result(*run(*arguments))


def output(*arguments):
    result = command(*arguments)
    assert result.status == 0, result.err
    return result.out


def found(*arguments):
    return json.loads(output(*arguments, "--json"))


def write_recipe(folder, **keys):
    path = folder / "recipe.json"
    path.write_text(json.dumps({"tokenizer": SMALL_TOKENIZER, "seq_len": 16, **keys}, default=str))
    return path


def spans_of(sequence):
    return [span for part in sequence["parts"] for span in part["spans"]]


def text_of(spans, loss=(True, False)):
    return "".join(span["text"] for span in spans if span["loss"] in loss)
