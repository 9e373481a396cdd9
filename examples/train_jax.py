"""Trains one layer of attention with JAX on packed documents. Shapes never change, so it compiles once.

python examples/train_jax.py
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import tokenloom as tl

SAMPLE = Path(__file__).resolve().parent / "sample"
SEQ_LEN, WIDTH, RATE = 64, 32, 0.01


def mean_loss(weights, batch):
    hidden = weights["tokens"][batch["input_ids"]] + weights["places"][batch["position_ids"]]
    segments = batch["segment_ids"]
    same_document = segments[:, None, :, None] == segments[:, None, None, :]
    query, key, value = jnp.split((hidden @ weights["attention"])[:, :, None], 3, axis=-1)
    hidden += jax.nn.dot_product_attention(query, key, value, mask=same_document, is_causal=True)[:, :, 0]
    scores = jax.nn.log_softmax(hidden @ weights["output"])
    counts = batch["targets"] != -100
    losses = -jnp.take_along_axis(scores, (batch["targets"] * counts)[..., None], axis=-1)[..., 0]
    return (losses * counts).sum() / jnp.maximum(counts.sum(), 1)


@jax.jit
def train_step(weights, batch):
    loss, gradients = jax.value_and_grad(mean_loss)(weights, batch)
    return jax.tree.map(lambda weight, gradient: weight - RATE * jnp.sign(gradient), weights, gradients), loss


def main():
    loader = tl.Loader(
        [SAMPLE / "en", SAMPLE / "ja"],
        SAMPLE / "tokenizer",
        SEQ_LEN,
        batch_size=4,
        layout="best_fit",
        boundaries=True,
        max_segments=4,  # Without it cu_seq_lens varies in length, and each length is compiled.
        next_token_targets=True,
        epochs=None,
        max_rows=200,
    )
    vocab_size = loader.tokenizer.vocab_size
    shapes = {
        "tokens": (vocab_size, WIDTH),
        "places": (SEQ_LEN, WIDTH),
        "attention": (WIDTH, 3 * WIDTH),
        "output": (WIDTH, vocab_size),
    }
    random = np.random.default_rng(0)
    weights = {name: jnp.asarray(random.normal(0, 0.1, shape)) for name, shape in shapes.items()}
    for step, batch in enumerate(loader, 1):
        weights, loss = train_step(weights, batch)
        print(f"step {step} loss {loss:.4f}")


if __name__ == "__main__":
    main()
