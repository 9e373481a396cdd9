"""Shuffles, mixes and tokenizes datasets into a folder that datasets.load_from_disk opens, with the flags of
flame's preprocessing script. The dataset flags take one comma-separated entry for each dataset; an empty
entry means the default."""

from __future__ import annotations

import argparse
import dataclasses
import os
import posixpath
from typing import TYPE_CHECKING

from ..errors import RecipeError
from . import values
from .console import Console
from .job import add_job_flags, add_via_flag, run_job

if TYPE_CHECKING:
    from ..recipe.source import Source

# The `datasets` builders that read local files, and our names for their formats.
_BUILDERS = {"json": "json", "parquet": "parquet", "csv": "csv", "arrow": "arrow", "text": "lines"}


def _shares(text: str) -> list[float] | None:
    return values.weights(text) if text.strip(", ") else None


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("datasets").add_argument
    add(
        "--dataset",
        required=True,
        metavar="NAMES",
        help=f"Hub names or folders; or {', '.join(_BUILDERS)} with --data_files",
    )
    add("--dataset_name", metavar="CONFIGS", help="their configurations")
    add("--dataset_split", metavar="SPLITS", help="their splits (default: train)")
    add("--data_dir", metavar="DIRS", help="folders within them")
    add("--data_files", metavar="GLOBS", help="their files")
    add(
        "--data_probs",
        type=_shares,
        metavar="SHARES",
        help="their shares of the documents (default: equal)",
    )

    group = parser.add_argument_group("job")
    add = group.add_argument
    add("--tokenizer", required=True, metavar="T", help="a Hub name, folder or file")
    add_via_flag(group)
    add(
        "--path",
        type=values.not_empty,
        default="data",
        metavar="DIR",
        help="a new or empty folder for the output (default: data)",
    )
    add("--seed", type=values.whole_number(0), default=42, metavar="N", help="default: 42")
    add(
        "--num_workers",
        type=values.whole_number(0),
        metavar="N",
        help="the most threads to use (default: all cores)",
    )
    add("--streaming", action="store_true", help="has no effect: inputs are always streamed")
    add("--batch_size", type=values.whole_number(1), metavar="N", help="has no effect")
    add_job_flags(group)


def _entries(args: argparse.Namespace, flag: str, count: int) -> list[str]:
    text: str | None = getattr(args, flag)
    if text is None or (flag == "dataset_split" and "," not in text):
        return [text or ""] * count
    # With one dataset, commas can only part its files.
    entries = [text] if flag == "data_files" and count == 1 else [entry.strip() for entry in text.split(",")]
    if len(entries) != count:
        found = "1 entry" if len(entries) == 1 else f"{len(entries)} entries"
        raise RecipeError(f"--{flag} has {found} for {count} dataset(s). Give one for each; it may be empty.")
    return entries


def _input(dataset: str, config: str, split: str, data_dir: str, data_files: str) -> Source:
    from ..recipe.source import Source

    if not dataset:
        raise RecipeError("--dataset has an empty entry")
    format = _BUILDERS.get(dataset)
    if data_files:
        if split not in ("", "train"):
            raise RecipeError(f"--data_files makes the split 'train', so there is no {split!r}")
        is_on_hub = not (format or os.path.isdir(dataset) or "://" in dataset)
        root = f"hf://datasets/{dataset}" if is_on_hub else "" if format else dataset
        patterns = [pattern.strip() for pattern in data_files.split(",")]
        paths = [path if "://" in path else posixpath.join(root, data_dir, path) for path in patterns]
        return Source(paths[0] if len(paths) == 1 else paths, format=format)
    if not format:
        return Source(dataset, config=config or None, split=split or "train", data_dir=data_dir or None)
    if not data_dir:
        raise RecipeError(
            f"--dataset {dataset} reads local files. Name them with --data_files or --data_dir."
        )
    return Source(data_dir, format=format, split=split or "train")


def run(args: argparse.Namespace, console: Console) -> None:
    from .._threads import usable_cores
    from ..prepare.settings import Settings

    count = args.dataset.count(",") + 1
    flags = ("dataset", "dataset_name", "dataset_split", "data_dir", "data_files")
    inputs = list(map(_input, *(_entries(args, flag, count) for flag in flags)))
    weights = args.data_probs or [1.0] * count
    if len(weights) != count:
        raise RecipeError(
            f"--data_probs has {len(weights)} share(s) for {count} dataset(s). Give one for each."
        )
    if count > 1:
        inputs = [
            dataclasses.replace(one, weight=weight) for one, weight in zip(inputs, weights, strict=True)
        ]
    settings = Settings(
        inputs=inputs,
        out=args.path,
        tokenizer=args.tokenizer,
        tokenizer_options={
            "special_text": "match",
            **({"via": args.tokenizer_via} if args.tokenizer_via else {}),
        },
        warns_of_transformers=True,
        format="hf",
        on_error=args.on_error,
        shuffle=True,
        seed=args.seed,
        mix_by="documents",
        overwrite=args.overwrite,
        threads=min(args.num_workers, usable_cores()) if args.num_workers and args.ray is None else None,
        ray=args.ray,
    )
    run_job(settings, console)
