"""Trains a small T5 on UL2's mixture of denoisers for a few steps, and validates it before and after."""

import argparse
import itertools
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM

import tokenloom as tl

RECIPES = Path(__file__).parents[1] / "recipes"


def forward(model: Any, batch: dict[str, Any]) -> Any:
    return model(**{key: torch.from_numpy(array).to(model.device) for key, array in batch.items()})


@torch.no_grad()
def validate(model: Any, loader: tl.Loader) -> str:
    model.eval()
    loss, tokens, predictions, targets = 0.0, 0, [], []
    for batch in loader:
        output = forward(model, batch)
        count = int((batch["labels"] != -100).sum())
        loss += output.loss.item() * count
        tokens += count
        predictions += output.logits.argmax(-1).tolist()
        targets += batch["labels"].tolist()
    model.train()
    return f"validation: loss {loss / tokens:.3f}, accuracy {tl.sequence_accuracy(predictions, targets):.1f}%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-t5/t5-small", help="a Hub name or a folder")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--seq-len", type=int, default=128, help="of inputs and of targets; UL2 used 512")
    args = parser.parse_args()

    overrides = {
        "tokenizer": tl.Tokenizer.load(args.model, extra_ids=127),
        "seq_len": args.seq_len,
        "objective": "ul2",
        "batch_size": 2,
    }
    training = tl.Loader.from_recipe(RECIPES / "ul2.yaml", **overrides)
    validation = tl.Loader.from_recipe(RECIPES / "ul2-validation.yaml", max_rows=4, **overrides)

    torch.manual_seed(0)
    model = AutoModelForSeq2SeqLM.from_pretrained(args.model).to(
        "cuda" if torch.cuda.is_available() else "cpu"
    )
    if training.tokenizer.vocab_size > model.config.vocab_size:
        model.resize_token_embeddings(training.tokenizer.vocab_size)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)

    with training, validation:
        print(validate(model, validation))
        for step, batch in enumerate(itertools.islice(training, args.steps), 1):
            loss = forward(model, batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step}: loss {loss.item():.3f}")
        print(validate(model, validation))


if __name__ == "__main__":
    main()
