"""Trains a small Llama from random weights with the `transformers` Trainer, on packed documents.

torchrun --standalone --nproc-per-node 2 examples/trainer.py --out run --cpu
python examples/trainer.py --out run --cpu --epochs 6 --resume
"""

import argparse
from pathlib import Path

from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

import tokenloom as tl

SAMPLE = Path(__file__).resolve().parent / "sample"


class LoaderTrainer(tl.torch.TrainerMixin, Trainer):
    pass


def parse_arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", required=True, help="the folder of checkpoints")
    parser.add_argument("--sources", nargs="+", default=[SAMPLE / "en", SAMPLE / "ja"])
    parser.add_argument("--tokenizer", default=SAMPLE / "tokenizer")
    parser.add_argument("--seq-len", type=int, default=128)
    parser.add_argument("--epochs", type=float, default=3)
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    parser.add_argument("--cpu", action="store_true", help="needed for several processes without GPUs")
    return parser.parse_args(argv)


def build_loader(args, part):
    return tl.torch.Loader(
        [tl.Source(path, holdout=tl.Holdout(0.2, part)) for path in args.sources],
        args.tokenizer,
        args.seq_len,
        batch_size=2,
        layout="best_fit",
        boundaries=True,
        dp_rank="auto",
    )


def main(argv=None):
    args = parse_arguments(argv)
    settings = TrainingArguments(
        output_dir=args.out,
        num_train_epochs=args.epochs,
        learning_rate=1e-3,
        eval_strategy="epoch",
        save_strategy="epoch",
        logging_steps=5,
        report_to="none",
        use_cpu=args.cpu,
    )
    train, validation = build_loader(args, "train"), build_loader(args, "validation")
    set_seed(0)
    config = LlamaConfig(
        vocab_size=train.tokenizer.vocab_size,
        max_position_embeddings=args.seq_len,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    trainer = LoaderTrainer(LlamaForCausalLM(config), settings, train_dataset=train, eval_dataset=validation)
    trainer.train(resume_from_checkpoint=args.resume)
    return trainer


if __name__ == "__main__":
    main()
