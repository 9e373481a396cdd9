"""Trains a small model with Lightning. Run it again, on any number of devices, and it goes on.

python examples/train_lightning.py --out run --devices 2
python examples/train_lightning.py --out run --devices 1 --epochs 6
"""

import argparse
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import tokenloom as tl

SAMPLE = Path(__file__).resolve().parent / "sample"


class Bigrams(lightning.LightningModule):
    def __init__(self, vocab_size):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.Embedding(vocab_size, 32), torch.nn.Linear(32, vocab_size))

    def loss_and_count(self, batch):
        """A rank's last batch may be all filler, so the loss is a sum, and the count is of all ranks."""
        logits, targets = self.model(batch["input_ids"]), batch["targets"]
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="sum")
        count = self.trainer.strategy.reduce((targets != -100).sum(), reduce_op="sum").clamp(min=1)
        return loss * self.trainer.world_size / count, count

    def training_step(self, batch):
        return self.loss_and_count(batch)[0]

    def validation_step(self, batch):
        loss, count = self.loss_and_count(batch)
        self.log("validation_loss", loss, batch_size=int(count), sync_dist=True, prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-2)


def recipe(part):
    return {
        "sources": [tl.Source(SAMPLE / name, holdout=tl.Holdout(0.2, part)) for name in ("en", "ja")],
        "tokenizer": SAMPLE / "tokenizer",
        "seq_len": 128,
        "batch_size": 2,
        "next_token_targets": True,
    }


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", required=True, type=Path, help="the folder of checkpoints")
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args(argv)

    saver = ModelCheckpoint(args.out, every_n_train_steps=5, save_last=True, enable_version_counter=False)
    trainer = lightning.Trainer(devices=args.devices, max_epochs=args.epochs, callbacks=saver, logger=False)
    last = args.out / "last.ckpt"
    trainer.fit(
        Bigrams(tl.Tokenizer.load(SAMPLE / "tokenizer").vocab_size),
        tl.lightning.DataModule(recipe("train"), recipe("validation")),
        ckpt_path=last if last.exists() else None,
    )
    return trainer


if __name__ == "__main__":
    main()
