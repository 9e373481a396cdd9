"""The pre-tokenizers of real models, as a tokenizer.json has them. The benchmarks use them too."""

SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
PREFIX = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
SIGNS = r"| ?[^\s\p{L}\p{N}]+"


def byte_level(add_prefix_space=False, use_regex=True):
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": True,
        "use_regex": use_regex,
    }


def split(pattern, behavior="Isolated", kind="Regex", invert=False):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def sequence(key, *steps):
    return {"type": "Sequence", key: list(steps)}


def cased_words(suffix, narrowed=""):
    upper, lower = f"[{UPPER}{narrowed}]", f"[{LOWER}{narrowed}]"
    return f"{PREFIX}{upper}*{lower}+{suffix}|{PREFIX}{upper}+{lower}*{suffix}"


O200K = cased_words(SUFFIX + "?") + r"|\p{N}{1,3}" + SIGNS + r"[\r\n/]*" + SPACES
# As their makers give them to `tiktoken`.
REGEXES = {
    "r50k": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "o200k": O200K,
    "nanochat": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+",
    "kimi": r"[\p{Han}]+|" + cased_words(SUFFIX + "?", r"&&[^\p{Han}]")
    + r"|\p{N}{1,3}" + SIGNS + r"[\r\n]*" + SPACES,
    "tekken-thousands": cased_words("")
    + r"|\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|\p{N}{1,2}" + SIGNS + r"[\r\n/]*" + SPACES,
    "jais2": SUFFIX + "|" + PREFIX + r"\p{L}+|\p{N}{1,3}" + SIGNS + r"[\r\n]*|\s*[\r\n]+|"
    + "".join(rf"\s{{{1 << power}}}(?!\S)|" for power in range(9, 1, -1)) + r"\s{1,2}(?!\S)|\s{1}",
}  # fmt: skip


def digits(individual):
    return {"type": "Digits", "individual_digits": individual}


def steps(*parts):
    """The parts, and a ByteLevel without its regex unless they have one."""
    has_own = any(part["type"] == "ByteLevel" for part in parts)
    return sequence("pretokenizers", *parts, *([] if has_own else [byte_level(use_regex=False)]))


PRE_TOKENIZERS = {
    **{name: steps(split(regex)) for name, regex in REGEXES.items() if name != "o200k"},
    "cohere": steps(split(r"\d{1,3}(?=(?:\d{3})*\b)"), split(O200K)),
    "bloom": steps(split(r" ?[^(\s|[.,!?…。，、।۔،])]+")),
    "falcon": steps(
        {"type": "Punctuation", "behavior": "Contiguous"},
        byte_level(),
        digits(False),
        split("[0-9][0-9][0-9]"),
    ),
    "deepseek-coder": steps(
        *map(split, ["[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", r"\s+$", "[一-龥ࠀ-一가-\ud7ff]+"]), digits(True)
    ),
    "thousands-by-anchors": steps(
        digits(False),
        split(r"\p{Nd}{1,510}(?=(?>\p{Nd}{510})*(?:\P{Nd}|$))|\G\p{Nd}{510}"),
        split(r"\A\p{Nd}{1,2}(?=\p{Nd}{3}+\z)"),
        split(r"\A\p{Nd}{3}|\G\p{Nd}{3}"),
        byte_level(),
    ),
    "superbpe": steps(split(r"\p{N}+"), split(r"(?=(\d{3})+(?!\d))")),
    "words": steps({"type": "Whitespace"}, byte_level(add_prefix_space=True)),
}
