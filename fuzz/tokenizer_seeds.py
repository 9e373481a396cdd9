"""Writes tiny files for the tokenizer's fuzzers to start from: `python fuzz/tokenizer_seeds.py FOLDER`."""

import io
import sys
import tempfile
from pathlib import Path

import sentencepiece
import tokenizers
from sentencepiece import sentencepiece_model_pb2
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

LINES = ["the cafe ab abab 1000..", "語 ab the 10", "a b c the"] * 5
REGEXES = [
    r"'(?i:[sdmt]|ll)|[^\r\n\p{L}]?+\p{L}++|\p{N}{1,3}+|\s++$|\s+(?!\S)|\s",
    r"\d{1,3}(?=(?:\d{3})*\b)|[\p{Lo}&&[^\p{Han}][:alpha:]]+?",
    r"(?x) ^(?>a|\x{62}.)* | (?<!\w)[a-z]{2,}\Z",
]


def sentencepiece_models() -> list[bytes]:
    files = []
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write("FF21\t41\n65 301\tE9\n9\t20\nD\t\n61 62\t20 63\n")
        rules.flush()
        for options in ({}, {"model_type": "bpe"}, {"byte_fallback": True, "user_defined_symbols": ["<u>"]}):
            model = io.BytesIO()
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(LINES),
                model_writer=model,
                vocab_size=300 if "byte_fallback" in options else 25,
                hard_vocab_limit=False,
                normalization_rule_tsv=rules.name,
                minloglevel=2,
                **options,
            )
            files.append(model.getvalue())
    return files


def tokenizer_files(character_map: bytes) -> list[bytes]:
    options = {"vocab_size": 25, "special_tokens": ["<unk>", "<s>"], "show_progress": False}
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    unigram = trainers.UnigramTrainer(unk_token="<unk>", **options)
    byte_level = trainers.BpeTrainer(initial_alphabet=alphabet, **{**options, "vocab_size": 265})
    edits = normalizers.Sequence(
        [normalizers.Strip(), normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    files = []
    for model, trainer, normalizer, name in (
        (models.Unigram(), unigram, normalizers.Precompiled(character_map), "Metaspace"),
        (models.Unigram(), unigram, normalizers.NFKC(), "Metaspace"),
        (models.BPE(unk_token="<unk>"), trainers.BpeTrainer(**options), edits, "Metaspace"),
        (models.BPE(), byte_level, normalizers.NFC(), "ByteLevel"),
        (
            models.WordPiece(unk_token="<unk>"),
            trainers.WordPieceTrainer(**options),
            normalizers.BertNormalizer(),
            "",
        ),
    ):
        tokenizer = tokenizers.Tokenizer(model)
        tokenizer.normalizer = normalizer
        tokenizer.pre_tokenizer = getattr(pre_tokenizers, name or "BertPreTokenizer")()
        tokenizer.decoder = getattr(decoders, name or "WordPiece")()
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
        tokenizer.train_from_iterator(LINES, trainer)
        tokenizer.add_tokens([tokenizers.AddedToken("..", lstrip=True, rstrip=True, single_word=True)])
        files.append(tokenizer.to_str().encode())
    return files


def main(folder: Path) -> None:
    protos = sentencepiece_models()
    character_map = sentencepiece_model_pb2.ModelProto.FromString(
        protos[0]
    ).normalizer_spec.precompiled_charsmap
    text = "Ａ cafe\u0301\tab\r".encode()
    for name, files in {
        "sentencepiece_model": protos,
        "tokenizer_json": tokenizer_files(character_map),
        "regex": [
            bytes([dialect]) + f"{regex}\0It's 12345 語  \n!".encode()
            for regex in REGEXES
            for dialect in range(3)
        ],
        "character_map": [bytes([len(text)]) + text + character_map],
    }.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(files):
            (folder / name / f"seed-{index}").write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
