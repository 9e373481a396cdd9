"""The batches that TRL's own trainers make of a data set."""

import tempfile

import datasets
import transformers
import trl

datasets.disable_progress_bars()


def trainer_for(task, tokenizer, batch_size, max_length=None):
    """`task` is DPO, KTO or Reward. The model never runs, so its vocabulary need not be the tokenizer's."""
    config = transformers.GPT2Config(
        vocab_size=8, n_embd=4, n_layer=1, n_head=1, num_labels=1, bos_token_id=0, eos_token_id=0
    )
    if task == "Reward":
        models = {"model": transformers.GPT2ForSequenceClassification(config)}
    else:
        models = {name: transformers.GPT2LMHeadModel(config) for name in ("model", "ref_model")}
    with tempfile.TemporaryDirectory() as folder:
        args = getattr(trl, f"{task}Config")(
            folder,
            max_length=max_length,
            per_device_train_batch_size=batch_size,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            report_to="none",
        )
        stand_in = datasets.Dataset.from_list([{"prompt": "a", "chosen": " b", "rejected": " c"}])
        return getattr(trl, f"{task}Trainer")(
            **models, args=args, processing_class=tokenizer, train_dataset=stand_in
        )


def trl_batches(trainer, dataset):
    """In the data set's order, which KTO keeps only for evaluation."""
    prepared = trainer._prepare_dataset(dataset, trainer.processing_class, trainer.args, "eval")
    prepared = trainer._remove_unused_columns(prepared)
    size = trainer.args.per_device_train_batch_size
    for first in range(0, len(prepared), size):
        yield trainer.data_collator(
            prepared.__getitems__(list(range(first, min(first + size, len(prepared)))))
        )
