"""Tunes a chat model on preference pairs with TRL's DPOTrainer.

torchrun --standalone --nproc-per-node 2 examples/dpo.py --out run --cpu
python examples/dpo.py --out run --cpu --epochs 2 --resume
"""

import argparse
from pathlib import Path

from transformers import AutoTokenizer
from trl import DPOConfig, DPOTrainer

import tokenloom as tl


class LoaderTrainer(tl.torch.TrainerMixin, DPOTrainer):
    pass


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", required=True, help="the folder of checkpoints")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--pairs", default=Path(__file__).resolve().parent / "sample" / "preference.jsonl")
    parser.add_argument("--epochs", type=float, default=1)
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    parser.add_argument("--cpu", action="store_true", help="needed for several processes without GPUs")
    args = parser.parse_args(argv)

    settings = DPOConfig(
        args.out,
        num_train_epochs=args.epochs,
        save_strategy="epoch",
        report_to="none",
        use_cpu=args.cpu,
        bf16=not args.cpu,
    )
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    pairs = tl.torch.Loader(
        tl.Source(args.pairs, template="preference"),
        tokenizer,
        seq_len=1024,  # Longer pairs are dropped, with a warning.
        batch_size=2,
        layout={"kind": "pad", "width": "longest"},
        dp_rank="auto",
    )
    trainer = LoaderTrainer(args.model, args=settings, train_dataset=pairs, processing_class=tokenizer)
    trainer.train(resume_from_checkpoint=args.resume)
    return trainer


if __name__ == "__main__":
    main()
