"""Finds documents by their text, and the rows of a run that hold them."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._log import logger, printable, warn
from ..catalog import resolve
from ..errors import RecipeError
from ..inputs import Services
from ..loader.plan import Plan, PlannedSource
from ..recipe.layouts import Crop
from ..recipe.recipe import Recipe
from ..recipe.templates import Text
from .course import Course
from .session import Report, Session

MOST_LISTED = 100_000
_NO_END = 1 << 62
_LEAST_ROWS_OF_ENDLESS_RUN = 1000
_PLACE = re.compile(r"(.*?):(\d+)(?: \(document \d+ of .*\))?", re.DOTALL)


def find_text(recipe: Recipe, text: str, most_rows: int | None, report: Report) -> dict[str, Any]:
    plan = Plan(recipe)
    with Session(_plan_for_reading(recipe, plan), report) as session:
        matches = _search(session, _core.literal_matcher(_spellings(plan, text)), keeps_ids=False)
    found = _describe(plan, matches)
    documents = [match.document for match in matches.first]
    if not found["complete"]:
        warn(f"only the first {MOST_LISTED:,} of {found['documents']:,} are listed: give a longer text")
    if not documents:
        return found
    sightings = _find_rows(plan, documents, most_rows, report)
    for match, document, rows in zip(found["matches"], documents, sightings.rows, strict=True):
        match |= {"excluded": bool(plan.excluded and document.id in plan.excluded), "rows": rows}
    is_whole = sightings.is_whole_run or sightings.rows_searched == recipe.row_limit
    return found | {"rows_searched": sightings.rows_searched, "whole_run": is_whole}


def _spellings(plan: Plan, text: str) -> list[str]:
    """Ids are searched as they decode, which may be in lower case, say, or with other spaces."""
    tokenizer = plan.vocabulary.tokenizer
    decoded = tokenizer.decode(tokenizer.encode(text))
    if text in decoded or not decoded.strip() or all(map(_is_plain_text, plan.sources)):
        return [text]
    logger.info(
        "the tokenizer gives the text back as %s, which is searched for too", printable(repr(decoded))
    )
    return [text, decoded]


def find_overlap(
    recipe: Recipe, benchmarks: Sequence[str], words: int, report: Report
) -> tuple[dict[str, Any], _core.Matches]:
    with Session(_plan_for_reading(recipe), report) as session:
        runs = _read_benchmarks(session, benchmarks, words)
        if not runs.records:
            warn("the benchmark has no record, so nothing can match")
        if runs.short_records:
            warn(
                f"{runs.short_records:,} of the benchmark's {runs.records:,} records have no string of "
                f"{words} words, so nothing can match them. A lower --words reaches more of them"
            )
        matches = _search(session, runs.matcher, keeps_ids=True)
    of_benchmark = {"words": words, "benchmark_records": runs.records, "short_records": runs.short_records}
    return _describe(session.plan, matches) | of_benchmark | {"ids": matches.id_count}, matches


def _read_benchmarks(session: Session, paths: Sequence[str], words: int) -> _core.BenchmarkRuns:
    services, inputs, has_header = session.services, [], []
    for path in paths:
        listing = resolve(path)
        if listing.kind != "records":
            raise RecipeError(f"--overlap {path} holds token ids: give the benchmark's records")
        inputs.append(services.host.open(listing, None, services.max_record_bytes))
        has_header.append(any(file.format in ("csv", "tsv") for file in listing.files))
    decoder = None if all(map(_is_plain_text, session.plan.sources)) else services.tokenizer
    job = _core.read_benchmark(inputs, has_header, words, decoder, session.threads)
    return session.follow(job, "reading the benchmark")


def _plan_for_reading(recipe: Recipe, known: Plan | None = None) -> Plan:
    """Its sources give whole documents from front to back. It keeps those that are excluded, or a second
    search would write a list without them."""
    layout = Crop() if isinstance(recipe.layout, Crop) and recipe.layout.unit == "chars" else recipe.layout
    tokenizer = known.vocabulary.tokenizer if known and recipe.tokenizer is not None else recipe.tokenizer
    recipe = dataclasses.replace(recipe, exclude=None, shuffle=False, layout=layout, tokenizer=tokenizer)
    return Plan(recipe, {one.name: one.listing for one in known.sources} if known else None)


def _is_plain_text(source: PlannedSource) -> bool:
    """Whether a document is the ids of one string and nothing else."""
    template = source.template
    is_one_string = isinstance(template, Text) and template == Text(field=template.field)
    return is_one_string and not source.documents


def _search(session: Session, matcher: _core.Matcher, keeps_ids: bool) -> _core.Matches:
    plan, services = session.plan, session.services
    sifting = Services(lambda: plan.vocabulary.tokenizer, session.threads, services.max_record_bytes)
    sifting.stack, sifting.host = services.stack, services.host
    sifting.tokenizer = _core.sifting_tokenizer(services.tokenizer, matcher)
    sources = session.open_sources()
    is_sifted = list(map(_is_plain_text, plan.sources))
    for source, one, sifts in zip(sources, plan.sources, is_sifted, strict=True):
        if sifts and one.encoding:
            source.read_records(*one.open(one.encoding, sifting, hashed=True))
    skips = plan.recipe.on_error == "skip"
    job = _core.find_documents(
        sources, is_sifted, services.tokenizer, matcher, MOST_LISTED, keeps_ids, skips, session.threads
    )
    matches = session.follow(job, "searching")
    if matches.skipped:
        warn(f"{matches.skipped:,} bad record(s) were skipped, as the run skips them")
    return matches


def _describe(plan: Plan, matches: _core.Matches) -> dict[str, Any]:
    listed = []
    for match in matches.first:
        origin = printable(match.place.decode(errors="backslashreplace"))
        place = _PLACE.fullmatch(origin)
        listed.append(
            {
                "id": f"{match.document.id:016x}",
                "source": plan.sources[match.document.source].name,
                "file": place and place[1],
                "line": place and int(place[2]),
                "origin": origin,
                "excerpt": match.excerpt.decode(errors="replace"),
            }
        )
    return {
        "matches": listed,
        "complete": len(listed) == sum(matches.counts),
        "documents": sum(matches.counts),
        "sources": {one.name: count for one, count in zip(plan.sources, matches.counts, strict=True)},
        "documents_searched": matches.documents,
        "bytes_searched": matches.text_bytes,
        "skipped": matches.skipped,
    }


def _find_rows(
    plan: Plan, documents: list[_core.DocumentName], most_rows: int | None, report: Report
) -> _core.Sightings:
    recipe = plan.recipe
    end = min(_NO_END if limit is None else limit for limit in (most_rows, recipe.row_limit))
    expected = end
    if end == _NO_END and (recipe.is_endless or not recipe.is_indexed):
        course = Course(plan, report)
        expected = course.end
        if course.is_endless:
            # With some to spare, since the sizes may be estimates and lanes do not keep step.
            once = course.rows_to_read({document.source for document in documents})
            end = expected = min(end, max(_LEAST_ROWS_OF_ENDLESS_RUN, math.ceil(1.25 * once)))
    with Session(plan, report) as session:
        job = _core.find_rows(
            session.options(session.open_sources()), documents, end, expected, not recipe.is_indexed
        )
        return session.follow(job, "computing rows" if recipe.is_indexed else "replaying")
