"""Fine-tunes a small chat model on packed conversations for a few steps."""

import argparse
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM

import tokenloom as tl

RECIPE = Path(__file__).parents[1] / "recipes" / "chat.yaml"


def loss_on(model: Any, batch: dict[str, Any]) -> Any:
    inputs = {
        key: torch.from_numpy(value).to(model.device) if isinstance(value, np.ndarray) else value
        for key, value in batch.items()
    }
    return model(**inputs).loss


@torch.no_grad()
def validate(model: Any, batch: dict[str, Any]) -> str:
    loss = loss_on(model.eval(), batch).item()
    model.train()
    return f"validation: loss {loss:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hub name or a folder"
    )
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--seq-len", type=int, default=128)
    args = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)

    with tl.Loader.from_recipe(RECIPE, tokenizer=args.model, seq_len=args.seq_len, epochs=None) as loader:
        first_batch = next(iter(loader))  # Not trained on until the data repeats.
        print(validate(model, first_batch))
        for step, batch in enumerate(itertools.islice(loader, args.steps), 1):
            loss = loss_on(model, batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step}: loss {loss.item():.3f}")
        print(validate(model, first_batch))
        stats = loader.stats()
    print(f"{stats['documents']} conversations in {stats['rows']} rows, {stats['documents_dropped']} dropped")


if __name__ == "__main__":
    main()
