"""Fine-tunes a small chat model on packed conversations for a few steps, and shows a reply."""

import argparse
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokenloom as tl

RECIPE = Path(__file__).parents[1] / "recipes" / "chat.yaml"
# For a base model. Each reply ends with the token that stops generate().
PLAIN_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:\n{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)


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


def reply_to(question: str, model: Any, tokenizer: Any) -> str:
    """With its stop token, if the model wrote one."""
    messages = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    ids = model.eval().generate(**prompt.to(model.device), max_new_tokens=60, do_sample=False)[0]
    return str(tokenizer.decode(ids[prompt["input_ids"].shape[1] :]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hub name or a folder"
    )
    parser.add_argument("--data", help="your conversations (default: the recipe's)")
    parser.add_argument("--out", help="a folder for the tuned model")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--seq-len", type=int, default=128)
    args = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(device)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    tokenizer.chat_template = tokenizer.chat_template or PLAIN_TEMPLATE
    keys = {"sources": [tl.Source(args.data, template="chat")]} if args.data else {}
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)

    with tl.Loader.from_recipe(
        RECIPE, tokenizer=tokenizer, seq_len=args.seq_len, epochs=None, **keys
    ) as loader:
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
    print("reply:", reply_to("Can you find me a restaurant?", model, tokenizer))
    if args.out:
        model.save_pretrained(args.out)
        tokenizer.save_pretrained(args.out)


if __name__ == "__main__":
    main()
