"""Writes the tables of cpp/unicode/properties.cpp and normalization.cpp, from what `tokenizers` does.

Its parts follow four versions of Unicode, so no published table matches it. After a new release, run
`python tools/generate_normalization.py` with `tokenizers` 0 and with `tokenizers` 1. Each has its own
properties. The mappings only grow, so those of version 1 serve both. It needs `unicodedata2`.
"""

import itertools
import struct
import textwrap
from collections.abc import Iterable
from pathlib import Path

import tokenizers
import unicodedata2 as unicodedata
from tokenizers import models, normalizers, pre_tokenizers

TARGET = Path(__file__).resolve().parents[1] / "cpp" / "unicode"
IS_NEWER = not tokenizers.__version__.startswith("0.")
# The line feed separates the probes, so it is given its properties by hand.
CHARS = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000 and point != 10]
# The other planes hold only ideographs and private use, which never join a grapheme.
JOINING_CHARS = [
    c for c in CHARS if c not in "\0\r" and (c < "\U00020000" or "\U000e0000" <= c < "\U000e1000")
]
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
ACUTE, JOINER, EMOJI, KA, VIRAMA = "\u0301", "\u200d", "\u00a9", "\u0915", "\u094d"
LEAD, VOWEL, TAIL = "\u1100", "\u1161", "\u11a8"


def normalize(normalizer: normalizers.Normalizer, text: str) -> str:
    if not IS_NEWER:
        return normalizer.normalize_str(text)
    # Version 1 shows only ids, so each byte is made its own.
    vocab = {f"<0x{byte:02X}>": byte for byte in range(256)}
    tokenizer = tokenizers.Tokenizer(models.BPE(vocab, [], byte_fallback=True))
    tokenizer.normalizer = normalizer
    return bytes(tokenizer.compile().encode(text).ids).decode()


def run(normalizer: normalizers.Normalizer, texts: Iterable[str]) -> list[str]:
    return normalize(normalizer, "\n".join(texts)).split("\n")


def changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    return {char: new for char, new in zip(CHARS, run(normalizer, CHARS), strict=True) if new != char}


def bert(**chosen: bool) -> normalizers.Normalizer:
    off = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return normalizers.BertNormalizer(**{**off, **chosen})


def within_words(split: pre_tokenizers.PreTokenizer) -> tuple[set[str], set[str]]:
    """Between two letters: the characters that the split leaves there, and those that it makes a piece."""
    tokenizer = tokenizers.Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.add_tokens(["<next>"])
    tokenizer.pre_tokenizer = split
    text = "<next>".join(f"a{char}a" for char in CHARS)
    ids = bytes((tokenizer.compile() if IS_NEWER else tokenizer).encode(text).ids).split(b"\1")
    counts = dict(zip(CHARS, map(len, ids), strict=True))
    return {c for c in CHARS if counts[c] == 1}, {c for c in CHARS if counts[c] == 3}


def grapheme_properties() -> dict[str, set[str]]:
    # Under a character map with a rule for every first byte, a grapheme of under six bytes becomes one G,
    # and a longer one becomes a G for each character.
    units = [0] * 1024
    units[0], units[512] = 256 << 10, 1 << 31
    for byte in set(range(1, 256)) - {10}:
        units[256 ^ byte] = (256 ^ byte ^ 512) << 10 | 1 << 8 | byte
    counter = normalizers.Precompiled(struct.pack("<1025I", 4096, *units) + b"G\0")

    def where_count(probe: str, count: int) -> set[str]:
        results = run(counter, (probe.format(char) for char in JOINING_CHARS))
        return {char for char, result in zip(JOINING_CHARS, results, strict=True) if len(result) == count}

    def where_one_long_grapheme(probe: str) -> set[str]:
        # Were there a break before the last character, it and the accent would be a short grapheme.
        return where_count(probe + ACUTE, len(probe.format("x")) + 1)

    attaches, prepends = where_count("a{}", 1), where_count("{}a", 1)
    ordinary = set(JOINING_CHARS) - attaches - prepends
    return {
        "kControl": where_count("{}" + ACUTE * 3, 4) & where_count("{}" + ACUTE * 2, 2) | set("\0\r\n"),
        "kAttaches": attaches,
        "kPrepends": prepends,
        "kEmoji": where_one_long_grapheme("{}" + JOINER + EMOJI) & ordinary,
        "kExtendsEmoji": where_one_long_grapheme(EMOJI + "{}" + JOINER + EMOJI) & attaches,
        "kConsonant": where_one_long_grapheme("{}" + VIRAMA + KA) & ordinary,
        "kLinker": where_one_long_grapheme(KA + "\u0951{}" + KA) & attaches,
        "kExtendsConjunct": where_one_long_grapheme(KA + VIRAMA + "{}" + KA) & attaches,
        "kJamoLead": where_one_long_grapheme("{}" + LEAD) & ordinary,
        "kTakesJamoVowel": where_one_long_grapheme("{}" + VOWEL) & ordinary,
        "kTakesJamoTail": where_one_long_grapheme("{}" + TAIL) & ordinary,
        "kJamoVowelOrTail": {
            c for c in where_one_long_grapheme(VOWEL + "{}") & ordinary if "\u0800" <= c < "\uffff"
        },
    }


def combining_classes(decomposed: dict[str, str]) -> dict[str, int]:
    """A class never changes once given, so Unicode's own serves for the marks that the reference reorders."""
    probes = [f"\u0345{char}\u0334" for char in CHARS]
    results = zip(CHARS, probes, run(normalizers.NFD(), probes), strict=True)
    marks = [char for char, probe, new in results if new != probe and char not in decomposed]
    classes = {char: unicodedata.combining(char) for char in marks}
    if not all(classes.values()):
        raise SystemExit("the reference knows marks that unicodedata2 does not; upgrade it")
    return classes


def compositions(decomposed: dict[str, str], not_composed: dict[str, str]) -> dict[tuple[str, str], str]:
    pairs = {}
    for char in decomposed.keys() - not_composed.keys():
        if ord(char) not in HANGUL_SYLLABLES:
            first, second = (chr(int(part, 16)) for part in unicodedata.decomposition(char).split())
            pairs[first, second] = char
    return pairs


def write(name: str, items: Iterable[str]) -> None:
    origin = f"tools/generate_normalization.py from tokenizers {tokenizers.__version__}"
    header = f"// Generated by {origin}. Do not edit."
    lines = textwrap.wrap(" ".join(f"{item}," for item in items), 110, break_long_words=False)
    (TARGET / name).write_text("\n".join([header, *lines, ""]))


def write_mapping(name: str, mapping: dict[str, str]) -> None:
    """Each entry is a code point, and then what it becomes."""
    entries = sorted((char + new) for char, new in mapping.items() if ord(char) not in HANGUL_SYLLABLES)
    write(name, ('U"' + "".join(f"\\x{ord(char):x}" for char in entry) + '"' for entry in entries))


def write_properties(properties: dict[str, set[str]], classes: dict[str, int]) -> None:
    names: dict[str, tuple[str, ...]] = {}
    for name, chars in properties.items():
        for char in chars:
            names[char] = (*names.get(char, ()), name)
    kinds: dict[tuple[tuple[str, ...], int], int] = {}
    runs = []
    everything = map(chr, range(0x110000))
    for kind, chars in itertools.groupby(everything, lambda c: (names.get(c, ()), classes.get(c, 0))):
        runs.append(hex(ord(next(chars)) << 8 | kinds.setdefault(kind, len(kinds))))
    if len(kinds) > 256:
        raise SystemExit("there are too many combinations of properties for one byte")
    prefix = "newer_" if IS_NEWER else ""
    write(
        f"{prefix}property_kinds_table.inc", (f"{{{'|'.join(flags) or 0},{order}}}" for flags, order in kinds)
    )
    write(f"{prefix}property_runs_table.inc", runs)


def main() -> None:
    nfd, nfkd = changes(normalizers.NFD()), changes(normalizers.NFKD())
    nfc, nfkc = changes(normalizers.NFC()), changes(normalizers.NFKC())
    lowercase = changes(normalizers.Lowercase())
    pairs = compositions(nfd, nfc)
    jamo = map(chr, [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)])
    composes_back = {second for _, second in pairs}.union(jamo)
    composes_back |= {char for char, parts in nfd.items() if parts[0] in composes_back and char not in nfc}
    word_chars, others = within_words(pre_tokenizers.Whitespace())
    cleaned = normalize(bert(clean_text=True), "".join(CHARS))
    spaces = set(CHARS) - word_chars - others | {"\n"}
    kept = set(cleaned)
    properties = {
        "kSpace": spaces,
        "kWord": word_chars,
        "kMark": set(changes(normalizers.StripAccents())),
        "kHasLowercase": set(lowercase),
        "kChangesInNfd": set(nfd),
        "kChangesInNfkd": set(nfkd),
        "kChangesInNfc": set(nfc),
        "kChangesInNfkc": set(nfkc),
        "kComposesBack": composes_back,
        "kBertPunctuation": within_words(pre_tokenizers.BertPreTokenizer())[1],
        "kBertRemoved": {
            c for c in set(CHARS) - kept if c not in spaces or not normalize(bert(clean_text=True), c)
        },
        "kBertIdeograph": set(changes(bert(handle_chinese_chars=True))),
        "kBertAccent": {
            c for c, new in changes(bert(strip_accents=True)).items() if not new and c not in nfd
        },
        "kNumeric": within_words(pre_tokenizers.Digits(individual_digits=True))[1],
        **grapheme_properties(),
    }
    write_properties(properties, combining_classes(nfd))
    for name, chars in properties.items():
        print(f"{name}: {len(chars):,}")
    if not IS_NEWER:
        return
    write_mapping("canonical_table.inc", nfd)
    write_mapping("compatibility_table.inc", {c: new for c, new in nfkd.items() if new != nfd.get(c)})
    write_mapping("lowercase_table.inc", lowercase)
    triples = sorted((ord(first), ord(second), ord(char)) for (first, second), char in pairs.items())
    write("composition_table.inc", ("{" + ",".join(map(hex, triple)) + "}" for triple in triples))


if __name__ == "__main__":
    main()
