"""Records, tokenizers and checks for the tasks of models with an encoder."""

import functools

import numpy as np

import tokenloom as tl
from support.data import ROOT, write_jsonl
from support.loaders import WORDS

WORDPIECE = ROOT / "examples" / "sample" / "wordpiece"
NAMES = ["yes", "no", "maybe"]
PAIRS = {"kind": "text", "field": "a", "pair_field": "b", "label_field": "name"}
COMPLETION = {"kind": "completion", "prompt_field": "a", "completion_field": "b"}


@functools.cache
def wordpiece():
    return tl.Tokenizer.load(WORDPIECE)


def make_records(count):
    """By arithmetic, so that no library's random numbers decide a byte."""

    def text(seed, words):
        return " ".join(WORDS[(seed * seed + place * 7) % 10] for place in range(words))

    return [
        {
            "a": text(i, 1 + i * 11 % 23),
            "b": text(i + 3, 1 + i * 5 % 17),
            "name": NAMES[i % 3],
            "score": i / 8,
        }
        for i in range(count)
    ]


def write_records(folder, count=60):
    return write_jsonl(folder / "records.jsonl", make_records(count))


def rows_of(loaders):
    """All ranks' rows in the sequence's order, without filler or padding, as lists by name."""
    rows = []
    for batches in zip(*loaders, strict=True):
        for index in range(len(batches[0]["input_ids"])):
            rows += [_row(batch, index) for batch in batches if batch["attention_mask"][index].any()]
    return rows


def _row(batch, index):
    """`labels` may be of another width than the inputs, and `labelled` says where they were."""
    real = batch["attention_mask"][index] == 1
    row = {name: np.asarray(values[index]) for name, values in batch.items()}
    labels = row.pop("labels") if np.ndim(row.get("labels")) else None
    row = {name: value[real].tolist() if value.ndim else value.item() for name, value in row.items()}
    if labels is not None:
        row |= {
            "labels": labels[labels != -100].tolist(),
            "labelled": np.flatnonzero(labels != -100).tolist(),
        }
    return row


def loaders_of(recipe, ranks=1, state=None, **keys):
    loaders = [tl.Loader(**{**recipe, **keys}, dp_rank=rank, dp_size=ranks) for rank in range(ranks)]
    for loader in loaders if state else ():
        loader.load_state_dict(state)
    return loaders


def check_any_world_and_resume(recipe):
    """The rows are the same on 1, 2 and 3 ranks, and after each of some resumes at another size."""
    whole = rows_of(loaders_of(recipe, batch_size=16))
    assert rows_of(loaders_of(recipe, 2, batch_size=5)) == whole
    for steps, ranks in [(1, 3), (7, 1), (11, 3)]:
        saved = loaders_of(recipe, 2, batch_size=3)
        for loader in saved:
            loader.skip(steps)
        state = [loader.state_dict() for loader in saved]
        assert rows_of(loaders_of(recipe, ranks, state, batch_size=4)) == whole[6 * steps :] != []
    return whole
