"""Takes a batch apart into rows, and puts rows together again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .batch_keys import KEYS_OF_ROWS, KEYS_OF_WHOLE_BATCH
from .plan import Plan

Batch = dict[str, Any]


def by_row(batch: Mapping[str, Any], plan: Plan) -> tuple[Batch, dict[str, list[Any]]]:
    """The arrays and the kept fields, each with an item for each row. A pair's item holds both its sides."""
    kept = {
        name: batch[name] if isinstance(batch[name], list) else batch[name].tolist()
        for name in plan.recipe.keep or ()
    }
    arrays = {name: batch[name] for name in batch if name not in KEYS_OF_WHOLE_BATCH and name not in kept}
    if plan.preference and plan.preference["paired"]:
        for name in arrays.keys() & KEYS_OF_ROWS:
            arrays[name] = np.stack(np.split(arrays[name], 2), axis=1)
    return arrays, kept


def stack_rows(rows: Sequence[Mapping[str, Any]]) -> Batch:
    batch = {name: _stack([row[name] for row in rows], name) for name in rows[0]}
    if "completion_mask" not in batch:
        return batch
    if batch["completion_mask"].ndim == 3:
        return batch | {
            name: np.concatenate(batch[name].swapaxes(0, 1)) for name in batch.keys() & KEYS_OF_ROWS
        }
    return batch | _mismatched_answers(batch) if "label" in batch else batch


def _stack(values: list[Any], name: str) -> Any:
    def is_stacked(value: Any) -> bool:
        if isinstance(value, int):
            return not isinstance(value, bool) and -(2**63) <= value < 2**63
        return not isinstance(value, str | list | dict | None)

    return np.stack(values) if name in KEYS_OF_ROWS or all(map(is_stacked, values)) else values


def _mismatched_answers(batch: Batch) -> Batch:
    """KTO's second arrays: each prompt with the answer of the row before it, padded as the rows are."""
    ids, is_real, is_answer = batch["input_ids"], batch["attention_mask"] != 0, batch["completion_mask"] != 0
    width, pads_left = ids.shape[1], not is_real[:, 0].all()
    other_ids = np.full_like(ids, ids[~is_real].max(initial=0))
    attention, completion = np.zeros_like(ids), np.zeros_like(ids)
    for row in range(len(ids)):
        prompt = ids[row, is_real[row] & ~is_answer[row]]
        joined = np.concatenate([prompt, ids[row - 1, is_answer[row - 1]]])[:width]
        begin = width - len(joined) if pads_left else 0
        other_ids[row, begin : begin + len(joined)] = joined
        attention[row, begin : begin + len(joined)] = 1
        completion[row, begin + len(prompt) : begin + len(joined)] = 1
    return {"KL_input_ids": other_ids, "KL_attention_mask": attention, "KL_completion_mask": completion}
