"""The figures of `stats` as words and tables of plain text, for the terminal and the page alike."""

from __future__ import annotations

from typing import Any

from .row_text import one_line

Stats = dict[str, Any]
Table = list[list[str]]  # The first line is the heading.

EXCEPTIONS_TITLE = "Left out, cut or repeated"
NO_EXCEPTIONS = "Nothing was skipped, dropped, cut or repeated."

# What each count is of, for those that a user would want to hear about.
_EXCEPTIONS = {
    "skipped": "bad records skipped",
    "empty": "empty records",
    "held_out": "records in the other holdout part",
    "filtered": "records filtered by `where`",
    "excluded": "documents excluded",
    "duplicates": "duplicates left out",
    "documents_dropped": "documents dropped",
    "tokens_dropped": "tokens dropped",
    "documents_cut": "documents cut",
    "tokens_cut": "tokens cut off",
    "chars_cut": "characters cut off",
    "documents_repeated": "documents repeated",
    "tokens_overlapped": "tokens in a further row",
    "special_text": "documents that spell a special token",
    "lone_surrogates": "lone surrogates replaced",
    "messages_omitted": "messages that the chat template left out",
    "reasoning_omitted": "replies whose reasoning the chat template left out",
    "tool_calls_omitted": "tool calls that the chat template left out",
    "tools_omitted": "tools that the chat template left out",
}
_TASKS = {"class": "classification", "score": "regression"}  # By the kind of a row's label.
_LENGTH_COLUMNS = {"min": "min", "p10": "10%", "p50": "median", "p90": "90%", "p99": "99%", "max": "max"}


def percent(part: float, whole: float = 1) -> str:
    share = part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def bits(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def epochs_text(epochs: float) -> str:
    return "<0.01" if 0 < epochs < 0.005 else f"{epochs:,.2f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def scope(stats: Stats) -> str:
    """What the figures cover."""
    if stats["kind"] == "store":
        whole = f"A store made from {counted(stats['files'], 'file')}, in {counted(stats['shards'], 'shard')}"
        if stats["complete"]:
            return f"{whole}."
        sample = counted(stats["lengths"]["documents"], "evenly spaced document")
        return f"{whole}. Lengths are of {sample}; --rows sets how many."
    task = _TASKS.get(stats["row_label"]) or stats["objective"]
    kinds = (option if isinstance(option, str) else option["kind"] for option in (stats["layout"], task))
    rows = f"{counted(stats['rows'], 'row')} of {stats['seq_len']:,} ({', '.join(kinds)})"
    if stats["complete"]:
        return f"The whole run: {rows}."
    run = "an endless run" if stats["endless"] else "a longer run"
    return f"Only the first {rows} of {run}; --rows sets how many."


def totals(stats: Stats) -> dict[str, str]:
    figures = {"documents": f"{stats['documents']:,}", "tokens": f"{stats['tokens']:,}"}
    if stats["kind"] == "store":
        figures |= {"bytes of text": f"{stats['bytes']:,}", "vocabulary": f"{stats['vocab_size']:,}"}
    for name, counts in stats.get("positions", {}).items():
        where = "" if len(stats["positions"]) == 1 else f" in {name}"
        figures[f"padding{where}"] = percent(counts["padding"], counts["all"])
        if name != "inputs":  # An encoder's tokens are never predicted.
            figures[f"with loss{where}"] = percent(counts["loss"], counts["all"])
    return figures | {"bits per token": bits(stats["bits_per_token"])}


def mix_title(stats: Stats) -> str:
    when = f" in phase {stats['phase']}" if "phase" in stats else ""
    since = ", and counts since the start of the run" * (stats.get("phase", 1) > 1)
    return f"Mix{when}, by {'rows' if stats['order'] == 'indexed' else stats['mix_by']}{since}"


def group_share(stats: Stats, members: list[str], key: str) -> str:
    return percent(sum(stats["sources"][name][key] for name in members))


def asked_title(stats: Stats) -> str:
    """With no weights, a source's size on disk stands in."""
    return "asked" if stats["weighted"] else "on disk"


def mix_table(stats: Stats) -> Table:
    table = [["source", asked_title(stats), "actual", "epochs", "documents", "tokens", "bits per token"]]
    for name, own in by_source(stats):
        epochs = "<1" if own["epochs"] is None else epochs_text(own["epochs"])
        shares = [percent(own["weight"]), percent(own["share"])]
        sizes = [f"{own['documents']:,}", f"{own['tokens']:,}"]
        table.append([name, *shares, epochs, *sizes, bits(own["bits_per_token"])])
    return table


def by_source(stats: Stats) -> list[tuple[str, Stats]]:
    """Each source's printable name and figures. A store is its own one source."""
    return [(one_line(name), own) for name, own in stats.get("sources", {"store": stats}).items()]


def length_table(stats: Stats) -> Table:
    """Dropped documents are in no figure, and are most often the longest, so their share stands beside."""
    has_rows, has_drops = stats["kind"] == "recipe", bool(stats.get("documents_dropped"))
    table = [
        ["source", "mean", *_LENGTH_COLUMNS.values()] + ["over seq_len"] * has_rows + ["dropped"] * has_drops
    ]
    for name, own in by_source(stats):
        if not (lengths := own["lengths"]):
            continue
        line = [name, f"{lengths['mean']:,.0f}", *(f"{lengths[key]:,}" for key in _LENGTH_COLUMNS)]
        if has_rows:
            line.append(percent(lengths["over_seq_len"], lengths["documents"]))
        if has_drops:
            line.append(percent(own["documents_dropped"], own["documents_dropped"] + lengths["documents"]))
        table.append(line)
    return table


def exception_table(stats: Stats) -> Table:
    """Has no line below its heading if nothing was left out, cut or repeated."""
    table = [["source", "what", "count"]]
    for name, own in by_source(stats):
        table += [[name, what, f"{own[key]:,}"] for key, what in _EXCEPTIONS.items() if own.get(key)]
    return table


def bin_label(bin: dict[str, int]) -> str:
    return f"{bin['max']:,}" if bin["min"] == bin["max"] else f"{bin['min']:,}-{bin['max']:,}"
