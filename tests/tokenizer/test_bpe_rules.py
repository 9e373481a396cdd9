"""Small random vocabularies against the references, with all that real ones seldom have."""

import os
import random
import subprocess
import sys

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2 as proto
from support.data import SMALL_TOKENIZER
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

CHARS = "ab▁>\né漢字の\U0001f600"
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
Kind = proto.ModelProto.SentencePiece


def random_texts(rng, chars):
    alphabet = [*chars, " ", " ", "?", "鬱"]
    return ["".join(rng.choices(alphabet, k=rng.choice([1, 3, 10, 30, 200]))) for _ in range(150)]


def random_merges(rng, symbols, count):
    """Appends the new tokens to `symbols`. Some merges come before those that they build on."""
    merges = []
    for _ in range(count):
        left, right = (rng.choice(symbols[: rng.randint(1, len(symbols))]) for _ in "lr")
        merges.insert(rng.randint(0, len(merges)) if rng.random() < 0.2 else len(merges), (left, right))
        if left + right not in symbols:
            symbols.append(left + right)
    return merges


def check_json(check, tmp_path, reference, texts):
    path = tmp_path / "tokenizer.json"
    reference.save(str(path))
    reference = Tokenizer.from_file(str(path))
    check(path, texts, [reference.encode(text, add_special_tokens=False).ids for text in texts])


@pytest.mark.parametrize("seed", range(12))
def test_byte_level(seed, check, tmp_path):
    rng = random.Random(seed)
    chars = rng.sample(CHARS, 4)
    steps = pre_tokenizers.ByteLevel(add_prefix_space=seed % 2 == 0)
    symbols = list("".join(piece for piece, _ in steps.pre_tokenize_str("".join(chars))))
    merges = random_merges(rng, symbols, 150)
    lacking = {"?"} if seed % 4 == 0 else set()
    tokens = sorted({*symbols, *pre_tokenizers.ByteLevel.alphabet()} - lacking)
    reference = Tokenizer(
        models.BPE({token: id for id, token in enumerate(tokens)}, merges, ignore_merges=seed % 3 == 0)
    )
    reference.pre_tokenizer = steps
    check_json(check, tmp_path, reference, random_texts(rng, chars))


@pytest.mark.parametrize("seed", range(24))
def test_metaspace(seed, check, tmp_path):
    rng = random.Random(seed)
    chars = sorted({"▁", *rng.sample(CHARS, 4)})
    symbols = chars.copy()
    merges = random_merges(rng, symbols, rng.choice([5, 40]))
    vocab = {token: id for id, token in enumerate(["<unk>", *BYTE_PIECES, *symbols])}
    model = models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=seed % 3 == 0, fuse_unk=seed % 3 != 1)
    reference = Tokenizer(model)
    if seed % 4 == 0:
        reference.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        scheme = rng.choice(["always", "first", "never"])
        reference.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=seed % 4 == 1)
    check_json(check, tmp_path, reference, random_texts(rng, chars))


@pytest.mark.parametrize("seed", range(40))
def test_sentencepiece_with_ties_and_user_defined_and_unused_pieces(seed, check, tmp_path):
    rng = random.Random(seed)
    chars = rng.sample(CHARS, 4)
    symbols = chars.copy()
    random_merges(rng, symbols, rng.choice([8, 40]))
    model = proto.ModelProto()
    model.trainer_spec.model_type = proto.TrainerSpec.BPE
    model.trainer_spec.byte_fallback = seed % 2 == 0
    model.normalizer_spec.add_dummy_prefix = seed % 3 != 0
    model.normalizer_spec.remove_extra_whitespaces = seed % 5 == 0
    model.pieces.add(piece="<unk>", type=Kind.UNKNOWN)
    for piece in BYTE_PIECES if model.trainer_spec.byte_fallback else []:
        model.pieces.add(piece=piece, type=Kind.BYTE)
    # Dropping the first leaves a character that only longer pieces hold.
    for piece in symbols[seed % 4 == 1 :]:
        kind = rng.choices([Kind.NORMAL, Kind.UNUSED, Kind.USER_DEFINED], [12, 3, 1])[0]
        model.pieces.add(piece=piece, score=-rng.randint(0, 6), type=kind)
    path = tmp_path / "tokenizer.model"
    path.write_bytes(model.SerializeToString())
    texts = random_texts(rng, chars)
    check(path, texts, sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(texts))


def test_the_environment_chooses_a_backend_or_gets_a_clear_error():
    folder = str(SMALL_TOKENIZER)

    def load_with(backend):
        code = f"import tokenloom as tl; tl.Tokenizer.load({folder!r}); print(tl._core.simd_backend())"
        environment = {**os.environ, "TOKENLOOM_SIMD": backend}
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)

    assert load_with("portable").stdout == "portable\n"
    assert "RecipeError: TOKENLOOM_SIMD=mmx is not available on this CPU" in load_with("mmx").stderr
