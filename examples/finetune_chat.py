"""Fine-tunes a small chat model on packed conversations for a few steps."""

import argparse
import itertools
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM

import tokenloom as tl

RECIPE = Path(__file__).parents[1] / "recipes" / "chat.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hub name or a folder"
    )
    parser.add_argument("--steps", type=int, default=6)
    args = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)

    with tl.Loader.from_recipe(RECIPE, tokenizer=args.model, epochs=None) as loader:
        for step, batch in enumerate(itertools.islice(loader, args.steps), 1):
            inputs = {
                key: torch.from_numpy(value).to(device) if isinstance(value, np.ndarray) else value
                for key, value in batch.items()
            }
            loss = model(**inputs).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step}: loss {loss.item():.3f}")
        stats = loader.stats()
    print(f"{stats['documents']} conversations in {stats['rows']} rows, {stats['documents_dropped']} dropped")


if __name__ == "__main__":
    main()
