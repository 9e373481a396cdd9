"""Trains the small BERT-like tokenizer in wordpiece/ on the English sample text beside this script."""

import json
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

HERE = Path(__file__).parent
SPECIAL = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}


def main() -> None:
    files = [*sorted(HERE.glob("en/*.jsonl")), HERE / "entailment.jsonl"]
    records = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    trainer = trainers.WordPieceTrainer(
        vocab_size=768, special_tokens=list(SPECIAL.values()), show_progress=False
    )
    tokenizer.train_from_iterator((text for record in records for text in record.values()), trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    (HERE / "wordpiece").mkdir(exist_ok=True)
    tokenizer.save(str(HERE / "wordpiece" / "tokenizer.json"), pretty=False)
    config = {f"{name}_token": token for name, token in SPECIAL.items()}
    (HERE / "wordpiece" / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


if __name__ == "__main__":
    main()
