"""Small tokenizers of every family, made on the spot, and the references' answers for them."""

import copy
import functools
import io
import json
import random

import sentencepiece
import tokenizers
from tokenizers import models, pre_tokenizers, trainers

from support.data import ROOT, SMALL_TOKENIZER, read_texts
from support.pre_tokenizers import byte_level as byte_level
from support.pre_tokenizers import sequence as sequence
from support.pre_tokenizers import split as split
from tokenloom.tokenizer import details

META = "▁"
LLAMA3_REGEX = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
# Each of these has tripped some normalizer, splitter or model.
AWKWARD = [
    *" \n\t\r\0\x07\x0b\x1c\x7f\x85\xa0\xad\u1680\u2000\u200b\u200d\u2028\u3000\ufeff\ufffd",
    *"aAeEzZ0015.,'!<>/_-#{}éÅåßİΣςǅ™©ªﬁ½²ｶﾞﾟか語。Ａ＜＞\u212b\u0958\u0915\u094d\u0937\u0600\uf900\U0002f800",
    *"\u0301\u0301\u0308\u0323\u0334\u0344\u0345\u3099\u0f73\u0bc6\u0bbe\ufe0f",
    *"\u1100\u1161\u11a8가각😀🇯🇵\U000e0041",
    *[" "] * 12,
    *[META, "  ", "   ", "\r\n", "\n\n", "the", " the", "ing", "##", "000", "1000", "....", "n't", "a" * 101],
    *["<s>", "</s>", "<unk>", "[UNK]", "<think>", "<0x41>"],
]


@functools.cache
def sample_texts():
    sample = ROOT / "examples" / "sample"
    return [text for language in ("en", "ja", "zh") for text in read_texts(sample / language)]


def awkward_texts(seed, count, extra=()):
    """Short mixtures of awkward strings and real words."""
    rng = random.Random(seed)
    words = " ".join(sample_texts()[:20]).split()
    parts = [*AWKWARD, *extra, *extra, *extra, *rng.sample(words, 30)]
    pools = (rng.sample(parts, rng.choice([3, 8, 40])) for _ in range(count))
    return ["".join(rng.choices(pool, k=rng.choice([1, 2, 3, 5, 10, 40]))) for pool in pools]


def added(content, **flags):
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": 0, "content": content, **off, **flags}


def metaspace(scheme="always", split=True):
    return {"type": "Metaspace", "replacement": META, "prepend_scheme": scheme, "split": split}


def replace(pattern, content, kind="String"):
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


@functools.cache
def sentencepiece_model(**options):
    model = io.BytesIO()
    settings = {"vocab_size": 2000, "hard_vocab_limit": False, "character_coverage": 0.98, **options}
    settings = {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()}
    lines = (line for text in sample_texts() for line in text.split("\n"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, num_threads=1, minloglevel=2, **settings
    )
    return model.getvalue()


@functools.cache
def _parts(family):
    if family == "byte_level":
        return json.loads((SMALL_TOKENIZER / "tokenizer.json").read_text()) | {"added_tokens": []}
    if family == "unigram":
        trained = sentencepiece.SentencePieceProcessor(model_proto=sentencepiece_model(byte_fallback=True))
        vocab = [[trained.id_to_piece(id), trained.get_score(id)] for id in range(len(trained))]
        model = {"type": "Unigram", "unk_id": 0, "vocab": vocab, "byte_fallback": False}
        return {"model": model, "pre_tokenizer": metaspace(), "decoder": metaspace()}
    if family == "wordpiece":
        words = sorted({word for text in sample_texts() for word in text.split()})
        starts = [word[:size] for word in words for size in (1, 3, 6)] + list("aeé0.,'!<>/[]語")
        ends = ["##" + word[-size:] for word in words for size in (1, 2, 4)]
        vocab = {piece: id for id, piece in enumerate(dict.fromkeys(["[UNK]", *starts, *ends]))}
        model = {"type": "WordPiece", "unk_token": "[UNK]", "vocab": vocab}
        model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
        decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
        return {"model": model, "pre_tokenizer": {"type": "BertPreTokenizer"}, "decoder": decoder}
    assert family == "character_bpe"
    trained = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    special = ["<unk>", "<s>", "</s>", *BYTE_PIECES]
    trainer = trainers.BpeTrainer(vocab_size=2500, special_tokens=special, show_progress=False)
    trained.train_from_iterator(sample_texts(), trainer)
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    decoder = sequence("decoders", replace(META, " "), {"type": "ByteFallback"}, {"type": "Fuse"}, strip)
    return {"model": json.loads(trained.to_str())["model"], "pre_tokenizer": metaspace(), "decoder": decoder}


def tokenizer_file(family, model=None, **parts):
    """A tokenizer.json as a dict. `model` changes the model's settings, and `parts` replace whole parts."""
    file = {"version": "1.0", "added_tokens": [], **copy.copy(_parts(family)), **parts}
    file["model"] = {**file["model"], **(model or {})}
    return file


def write_file(folder, file):
    path = folder / ("tokenizer.model" if isinstance(file, bytes) else "tokenizer.json")
    path.write_bytes(file if isinstance(file, bytes) else json.dumps(file).encode())
    return path


class Reference:
    """The library that defines a file's ids."""

    def __init__(self, path):
        self.is_json = str(path).endswith(".json")
        if self.is_json:
            self.library = tokenizers.Tokenizer.from_file(str(path))
            self.library.no_truncation()
            self.library.no_padding()
        else:
            self.library = sentencepiece.SentencePieceProcessor(str(path))

    def encode(self, texts, add_special_tokens=False):
        if not self.is_json:
            return [self.library.encode(text) for text in texts]
        return [
            row.ids for row in self.library.encode_batch_fast(texts, add_special_tokens=add_special_tokens)
        ]

    def decode(self, ids, skip_special_tokens=False):
        return self.library.decode(ids, skip_special_tokens) if self.is_json else self.library.decode(ids)


def assert_same_ids(rows, expected, texts):
    for text, row, wanted in zip(texts, rows, expected, strict=True):
        assert list(row) == wanted, ascii(text[:300])


def assert_encodes_alike(tokenizer, reference, texts):
    rows = (row.tolist() for row in tokenizer.encode_batch(texts))
    assert_same_ids(rows, reference.encode(texts), texts)


def assert_decodes_alike(tokenizer, reference, texts, count=200):
    """On real sequences, and on shuffled ones, which break characters and move the first token."""
    rng = random.Random(0)
    rows = [row.tolist() for row in tokenizer.encode_batch(texts[:count])]
    pool = [id for row in rows for id in row[:20]] + [
        id for _, id, _ in details(tokenizer).added_tokens[:20]
    ] * 20
    rows += [rng.choices(pool, k=rng.randrange(6)) for _ in range(count)]
    for ids in rows:
        for skip in (False, True):
            assert tokenizer.decode(ids, skip) == reference.decode(ids, skip), (ids, skip)


def encode_plain(tokenizer, texts):
    """As a loader encodes documents by default."""
    opened = details(tokenizer).open(1)
    try:
        ids, offsets = opened.core.encode(tuple(texts), True, 1)
    finally:
        opened.close()
    return [ids[offsets[row] : offsets[row + 1]].tolist() for row in range(len(texts))]
