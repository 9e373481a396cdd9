"""Each split pattern against the reference's regex engine.

Every pretoken that the reference finds is made a token of its own, so that any other split changes the ids.
"""

import random
import unicodedata

import pytest
from support.pre_tokenizers import PREFIX, SPACES, SUFFIX, cased_words
from tokenizers import Regex, Tokenizer, models
from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence, Split


def splits(*regexes):
    steps = [Split(Regex(regex), "isolated") for regex in regexes]
    return Sequence([*steps, ByteLevel(add_prefix_space=False, use_regex=False)])


def cased(suffix, digits):
    return splits(rf"{cased_words(suffix)}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{SPACES}")


PATTERNS = {
    "gpt2": ByteLevel(add_prefix_space=False),
    "smollm": Sequence([Digits(individual_digits=True), ByteLevel(add_prefix_space=False)]),
    "llama3": splits(SUFFIX + "|" + PREFIX + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES),
    "qwen3": splits(SUFFIX + "|" + PREFIX + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES),
    "qwen3.5": splits(SUFFIX + "|" + PREFIX + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + SPACES),
    "o200k": cased(SUFFIX + "?", r"\p{N}{1,3}"),
    "tekken": cased("", r"\p{N}"),
    "deepseek": splits(
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
        r"| ?[\p{P}\p{S}]+[\r\n]*" + SPACES,
    ),
}
PARTS = [
    *"asSlEt''  \n\n\r\t/!7\x01\x00\x1c\x85éÉǅ\u017f\u212a\u0301\xa0²«\xadʰ",
    *"漢の한\u3000。・\u3099\u3040１\u200b\ufe0f",
    *"\u9fa5\u9fa6\U0001f600\U00020000\U0001d7ce\U0001d400\U00011de0\U000e0100",
    *["re", "'s", "'ll", "'Ve", "123"],
]


@pytest.fixture
def check_splits(check, tmp_path):
    def check_splits(name, texts):
        steps = PATTERNS[name]
        vocab = {char: id for id, char in enumerate(ByteLevel.alphabet())}
        expected = [
            [vocab.setdefault(piece, len(vocab)) for piece, _ in steps.pre_tokenize_str(text)]
            for text in texts
        ]
        reference = Tokenizer(models.BPE(vocab, [], ignore_merges=True))
        reference.pre_tokenizer = steps
        reference.save(str(tmp_path / "tokenizer.json"))
        check(tmp_path / "tokenizer.json", texts, expected)

    return check_splits


def in_contexts(points):
    """Neighbours that tell all classes apart, and the places where a contraction could fold its case."""
    chars = [chr(point) for point in points if not 0xD800 <= point < 0xE000]
    return [f"a{c}Aa !{c}! 1{c}1 A{c}a  {c}\nx'{c}x'{c}ex'{c}lx'l{c}x'r{c}x" for c in chars]


@pytest.mark.parametrize("name", PATTERNS)
def test_random_text(name, check_splits):
    rng = random.Random(name)

    def text(length):
        parts = rng.choices(PARTS, k=rng.randint(2, 10))
        return "".join(
            part * (rng.randint(1, 150) if rng.random() < 0.01 else 1)
            for part in rng.choices(parts, k=length)
        )

    short = [text(rng.randint(1, 40)) for _ in range(2000)]
    giants = [f"a {part * 17000}b\n" for part in ("a", "A", " ", "\n", "1", "!", "漢")]
    check_splits(name, [*short, "".join(short), *giants])


@pytest.mark.parametrize("name", ["smollm", "o200k", "deepseek"])
def test_both_sides_of_each_change_of_category(name, check_splits):
    categories = [unicodedata.category(chr(point)) for point in range(0x20000)]
    changes = [point for point in range(1, len(categories)) if categories[point] != categories[point - 1]]
    check_splits(name, in_contexts(sorted({*changes, *(point - 1 for point in changes)})))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["smollm", "o200k", "deepseek"])
@pytest.mark.parametrize("plane", [0, 1, 2, 3, 14])
def test_every_code_point_of_the_assigned_planes(name, plane, check_splits):
    check_splits(name, in_contexts(range(plane << 16, plane + 1 << 16)))
