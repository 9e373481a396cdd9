"""Preference records that can be told apart, and their batches as rows."""

import itertools
import json
import random

import numpy as np

from support.loaders import WORDS, make_loader, reference

KTO = {"kind": "preference", "label_field": "label"}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def make_pairs(count, seed=0, most_words=12):
    """Pair i's answers start with "yes{i}" and "no{i}", its margin is i. Three pairs share a prompt."""
    rng = random.Random(seed)

    def words():
        return " ".join(rng.choices(WORDS, k=rng.randint(0, most_words)))

    return [
        {
            "prompt": f"ask{i // 3}:",
            "chosen": f" yes{i} {words()}",
            "rejected": f" no{i} {words()}",
            "margin": i,
        }
        for i in range(count)
    ]


def as_messages(pair):
    turns = {"prompt": user, "chosen": assistant, "rejected": assistant}
    return {key: [turns[key](value)] if key in turns else value for key, value in pair.items()}


def unpaired(pairs):
    return [
        {"prompt": pair["prompt"], "completion": pair[side], "label": side == "chosen"}
        for pair, side in zip(pairs, itertools.cycle(["chosen", "rejected", "rejected"]))
    ]


def lines_of(batch, prefix=""):
    """Each line's ids and completion mask, without padding."""
    arrays = (np.asarray(batch[prefix + name]) for name in ("input_ids", "attention_mask", "completion_mask"))
    return [
        (tuple(ids[real != 0].tolist()), tuple(mask[real != 0].tolist()))
        for ids, real, mask in zip(*arrays, strict=True)
    ]


def rows_of(batch):
    """(chosen, rejected, margin) for pairs, or (answer, label). None for filler."""
    lines = lines_of(batch)
    if "label" in batch:
        rows = zip(lines, batch["label"].tolist(), strict=True)
    else:
        count = len(lines) // 2
        margins = batch["margin"].tolist() if "margin" in batch else [None] * count
        rows = zip(lines[:count], lines[count:], margins, strict=True)
    return [row if row[0][0] else None for row in rows]


def texts_of(line):
    """The prompt and the answer."""
    ids, mask = line
    return tuple(
        reference().decode(
            [id for id, bit in zip(ids, mask, strict=True) if bit == part], skip_special_tokens=False
        )
        for part in (0, 1)
    )


def run_ranks(recipe, ranks=1, batch_size=1, state=None, steps=None):
    """The next rows in the sequence's order, and the state after them."""
    loaders = [
        make_loader(recipe, dp_rank=rank, dp_size=ranks, batch_size=batch_size) for rank in range(ranks)
    ]
    for loader in loaders if state else ():
        loader.load_state_dict(state)
    streams = [[rows_of(batch) for batch in itertools.islice(loader, steps)] for loader in loaders]
    rows = [
        row for step in zip(*streams, strict=True) for turn in zip(*step, strict=True) for row in turn if row
    ]
    return rows, json.loads(json.dumps([loader.state_dict() for loader in loaders]))
