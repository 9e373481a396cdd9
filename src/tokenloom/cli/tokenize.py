"""Tokenizes text once, into a token store or a trainer's format. If the command is stopped, running it again
finishes the job."""

from __future__ import annotations

import argparse
import dataclasses
import os
import re
from typing import TYPE_CHECKING

from ..errors import RecipeError
from . import values
from .console import Console
from .job import add_job_flags, add_via_flag, run_job

if TYPE_CHECKING:
    from ..recipe.templates import Template


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a file, folder, glob, URL, Hub dataset or token store"
    )

    add = parser.add_argument_group("input").add_argument
    add(
        "--field",
        type=values.not_empty,
        metavar="NAME",
        help="the text's field; dots reach nested fields (default: text, else content)",
    )
    add(
        "--text",
        type=_format,
        metavar="FORMAT",
        help="make the text of several fields, in place of --field: '{title}\\n\\n{body}'",
    )
    add(
        "--template",
        type=values.not_empty,
        metavar="TEMPLATE",
        help="how a record becomes a document, whose loss mask the store then keeps: chat, instruction, "
        "completion, preference, tokens, or a YAML mapping such as '{kind: chat, loss: last}' "
        "(default: text)",
    )
    add("--input-format", metavar="FORMAT", help="the inputs' format, where their names do not tell it")
    add("--config", metavar="NAME", help="a dataset's configuration")
    add("--split", metavar="NAME", help="a dataset's split")
    add("--data-dir", metavar="DIR", help="a folder within a dataset")
    add("--revision", metavar="REV", help="a Hub dataset's branch, tag or commit")
    add(
        "--max-record-bytes",
        type=values.byte_count,
        default="256M",
        metavar="SIZE",
        help="a larger record is bad (default: 256M)",
    )

    add = parser.add_argument_group("selection").add_argument
    add(
        "--where",
        type=values.not_empty,
        metavar="CONDITION",
        help='keep the records for which this holds: \'score >= 3 and lang in ("en", "de")\'',
    )
    add("--exclude", type=values.not_empty, metavar="FILE", help="leave out the documents whose ids it lists")
    add(
        "--dedup",
        action="store_true",
        help="keep the first of equal texts; takes 16 bytes of this machine's memory for each document",
    )

    group = parser.add_argument_group("tokenizer")
    add = group.add_argument
    add("--tokenizer", metavar="T", help="a Hub name, folder or file; required unless an input is a store")
    add("--tokenizer-revision", metavar="REV", help="a Hub tokenizer's branch, tag or commit")
    add_via_flag(group)
    add("--tokenizer-pattern", metavar="REGEX", help="the split pattern of a tiktoken rank file")
    add(
        "--tokenizer-special-tokens",
        type=values.json_value,
        metavar="JSON",
        help="its special tokens, as in '{\"<|endoftext|>\": 50256}'",
    )
    add(
        "--add-token",
        action="append",
        metavar="TOKEN",
        help="append a token to the vocabulary; may be repeated",
    )
    add(
        "--extra-ids", type=values.whole_number(0), metavar="N", help="make sure of N sentinels, <extra_id_k>"
    )
    add("--bos", type=values.token, metavar="TOKEN", help="the token or id that starts a document")
    add("--eos", type=values.token, metavar="TOKEN", help="the token or id that ends a document")
    add(
        "--special-text",
        choices=("plain", "match"),
        help="keep a special token's spelling as text (default), or match it",
    )

    add = parser.add_argument_group("output").add_argument
    add(
        "--out",
        type=values.not_empty,
        required=True,
        metavar="DIR",
        help="a new or empty folder, also in a bucket",
    )
    add(
        "--format", choices=("store", "hf", "megatron", "bin", "llmc"), default="store", help="default: store"
    )
    add("--shuffle", action="store_true", help="shuffle all documents, instead of keeping the input order")
    add(
        "--seed",
        type=values.whole_number(0),
        default=0,
        metavar="N",
        help="for --shuffle and --weights (default: 0)",
    )
    add(
        "--weights",
        type=values.weights,
        nargs="+",
        metavar="W",
        help="mix the inputs in these shares, such as 0.4,0.3,0.3",
    )
    add(
        "--mix-by",
        choices=("tokens", "documents"),
        default="tokens",
        help="what the weights are shares of (default: tokens)",
    )
    add(
        "--stop",
        choices=("all_exhausted", "first_exhausted"),
        default="all_exhausted",
        help="meet the weights by repeating short inputs (default), or by cutting long ones",
    )

    group = parser.add_argument_group("job")
    group.add_argument(
        "--threads",
        type=values.whole_number(1, values.MAX_THREADS),
        metavar="N",
        help="default: all cores; per task with --ray. Never changes the output",
    )
    add_job_flags(group)


def _format(text: str) -> str:
    """A shell passes backslashes on, where YAML would have made a line feed or a tab."""
    return re.sub(
        r"\\([nt\\])", lambda match: {"n": "\n", "t": "\t"}.get(match[1], "\\"), values.not_empty(text)
    )


def _parse_template(text: str) -> Template:
    from ..recipe.checks import parse_option
    from ..recipe.files import read_flag
    from ..recipe.templates import TEMPLATES, Chat, Preference, is_jinja

    template = parse_option(read_flag(text, "--template"), TEMPLATES, "--template")
    if (
        isinstance(template, Chat | Preference)
        and (given := str(template.chat_template or ""))
        and not is_jinja(given)
    ):
        # A Ray worker has another working folder.
        return dataclasses.replace(template, chat_template=os.path.abspath(os.path.expanduser(given)))
    return template


def run(args: argparse.Namespace, console: Console) -> None:
    from ..prepare.settings import Settings
    from ..recipe.source import Source

    options = {
        "revision": args.tokenizer_revision,
        "via": args.tokenizer_via,
        "pattern": args.tokenizer_pattern,
        "special_tokens": args.tokenizer_special_tokens,
        "add_tokens": args.add_token,
        "extra_ids": args.extra_ids,
        "bos": args.bos,
        "eos": args.eos,
        "special_text": args.special_text,
    }
    for path in args.inputs:
        if str(path).lower().endswith((".yaml", ".yml")) and not args.input_format:
            raise RecipeError(
                f"{path} looks like a recipe, and tokenize takes data. Make a store of each source, and name "
                "those in the recipe: its mix, phases and caps take effect when it is loaded"
            )
    weights = [weight for part in args.weights or [[None] * len(args.inputs)] for weight in part]
    if len(weights) != len(args.inputs):
        raise RecipeError(f"{len(weights)} weights for {len(args.inputs)} input(s). Give one for each.")
    shared = {key: getattr(args, key) or None for key in ("field", "config", "split", "data_dir", "revision")}
    settings = Settings(
        inputs=[
            Source(
                path,
                weight=weight,
                format=args.input_format or None,
                where=args.where,
                text=args.text,
                **shared,
            )
            for path, weight in zip(args.inputs, weights, strict=True)
        ],
        out=args.out,
        tokenizer=args.tokenizer,
        tokenizer_options={key: value for key, value in options.items() if value is not None},
        format=args.format,
        max_record_bytes=args.max_record_bytes,
        on_error=args.on_error,
        shuffle=args.shuffle,
        seed=args.seed,
        mix_by=args.mix_by,
        stop=args.stop,
        overwrite=args.overwrite,
        threads=args.threads,
        ray=args.ray,
        exclude=args.exclude,
        dedup=args.dedup,
        template=_parse_template(args.template) if args.template else None,
    )
    run_job(settings, console)
