"""Turns the sample text into batches and a token store, and shows both. It needs no network."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import tokenloom as tl

EXAMPLES = Path(__file__).resolve().parent
RECIPE = EXAMPLES.parent / "recipes" / "sample.yaml"
STORE = Path("demo-output") / "store"


def command(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print("$ tokenloom", *(word.removeprefix(f"{Path.cwd()}/") for word in words), flush=True)
    subprocess.run([sys.executable, "-m", "tokenloom", *words], check=True)


def main() -> None:
    print("1. Three languages, mixed, shuffled and packed into batches\n")
    loader = tl.Loader.from_recipe(RECIPE)
    for step, batch in enumerate(itertools.islice(loader, 2)):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in batch.items())
        print(f"step {step}: {shapes}\n  first row: {batch['input_ids'][0, :12].tolist()} ...")

    print("\n2. A checkpoint, resumed on two ranks with half the batch size\n")
    state = loader.state_dict()
    rows = next(iter(loader))["input_ids"]
    for rank in range(2):
        resumed = tl.Loader.from_recipe(RECIPE, dp_rank=rank, dp_size=2, batch_size=len(rows) // 2)
        resumed.load_state_dict(state)
        same = (next(iter(resumed))["input_ids"] == rows[rank::2]).all()
        print(f"rank {rank} gets the unbroken run's rows: {same}")
    print(f"the state is {len(json.dumps(state)):,} bytes of JSON")

    print("\n3. What the model sees\n")
    command("peek", RECIPE, "--rows", 2)

    print("\n4. The English text, tokenized once into a store\n")
    sample = EXAMPLES / "sample"
    command("tokenize", sample / "en", "--tokenizer", sample / "tokenizer", "--out", STORE, "--overwrite")
    store = tl.Store(STORE)
    print(f"\n{len(store)} documents, {store.num_tokens:,} tokens. The first: {store[0][:8].tolist()} ...")
    print(store.tokenizer.decode(store[0]))


if __name__ == "__main__":
    main()
