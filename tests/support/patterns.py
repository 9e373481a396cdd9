"""Random split patterns, and texts to try them on."""

from support.data import read_texts
from support.pre_tokenizers import byte_level, digits, split, steps

# One or two of each kind that the random patterns tell apart.
CHARACTERS = "aaabbAsSt'  \n\n\r\t12٣²½_-!€éÉßſ\u212a\u0301\u0345\u200d漢のー。\U00020000\U0001f600"
_LITERALS = [*"aaabbAst' 1é漢", r"\n", r"\r", r"\-", r"\x61", r"\u212a", r"\x{20000}", r"\!"]
_SETS = [
    *(rf"\{letter}" for letter in "ssSSdDwWh"),
    *(
        rf"\p{{{name}}}"
        for name in ["L", "Lu", "Ll", "N", "M", "P", "Han", "Hiragana", "^L", "Emoji", "latin"]
    ),
    r"\P{N}",
    r"\P{Lu}",
]
_ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\z", r"\Z", r"\G"]
_COUNTS = [*"??**+++", "{2}", "{1,2}", "{1,3}", "{2,}", "{0,2}", "{,2}"]
_GROUPS = ["(?:", "(?:", "(", "(?>", "(?i:", "(?i:", "(?m:", "(?-i:", "(?x:"]


def random_class(rng, depth=0):
    def union():
        parts = [*_LITERALS, *_SETS, "a-z", "0-9", "A-b", "[:alpha:]", "[:^punct:]", "[:upper:]"]
        return "".join(
            random_class(rng, depth + 1) if depth < 2 and rng.random() < 0.1 else rng.choice(parts)
            for _ in range(rng.randint(1, 3))
        )

    return "[" + "^" * (rng.random() < 0.3) + union() + ("&&" + union() if rng.random() < 0.15 else "") + "]"


def random_regex(rng, depth=0):
    def character():
        return rng.choice(
            [rng.choice(_LITERALS)] * 3 + [rng.choice(_SETS)] * 2 + [random_class(rng)] * 2 + ["."]
        )

    def part():
        chance = rng.random()
        if chance < 0.06:
            return rng.choice(_ANCHORS)
        if chance < 0.09:
            return rng.choice(["(?<=", "(?<!"]) + character() + ")"
        if chance < 0.17 and depth < 2:
            return rng.choice(["(?=", "(?!"]) + random_regex(rng, depth + 1) + ")"
        is_group = chance < 0.35 and depth < 2
        atom = rng.choice(_GROUPS) + random_regex(rng, depth + 1) + ")" if is_group else character()
        return atom + (rng.choice(_COUNTS) + rng.choice(["", "", "", "?", "+"]) if rng.random() < 0.5 else "")

    choices = ("".join(part() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3 - depth)))
    return "(?i)" * (depth == 0 and rng.random() < 0.05) + "|".join(choices)


def random_steps(rng):
    def step():
        behavior = rng.choice(
            ["Isolated", "Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
        )
        if rng.random() < 0.8:
            return split(random_regex(rng), behavior, invert=rng.random() < 0.3)
        return rng.choice(
            [
                *({"type": name} for name in ["Whitespace", "WhitespaceSplit", "BertPreTokenizer"]),
                split(rng.choice(["a", "ab", " ", ".", "漢"]), behavior, "String", rng.random() < 0.3),
                digits(rng.random() < 0.5),
                {"type": "Punctuation", "behavior": behavior},
                {"type": "CharDelimiterSplit", "delimiter": "a"},
                {"type": "FixedLength", "length": 3},
            ]
        )

    parts = [step() for _ in range(rng.choice([1, 1, 1, 2, 3]))]
    if rng.random() < 0.3:
        parts.insert(rng.randint(0, len(parts)), byte_level(rng.random() < 0.5, rng.random() < 0.5))
    return steps(*parts)


def random_texts(rng, count, longest=12):
    pools = (rng.sample(CHARACTERS, rng.choice([2, 4, 12])) for _ in range(count))
    return ["".join(rng.choices(pool, k=rng.randint(1, longest))) for pool in pools]


def edge_cases_and_corpus(data, size):
    """`size` characters of each corpus."""
    texts = read_texts(data / "tokenizer_edge_cases.jsonl")
    for language in ("en", "code", "ja", "zh"):
        texts += "\0".join(read_texts(min((data / "corpus" / language).iterdir())))[:size].split("\0")
    return texts
