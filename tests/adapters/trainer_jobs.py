"""Tiny runs of the `transformers` Trainer."""

import torch
import transformers
from support.loaders import small_tokenizer, split_rows
from torch_jobs import torch_loader

import tokenloom as tl


class Recorder(tl.torch.TrainerMixin, transformers.Trainer):
    """Keeps the rows that are trained on."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.rows = []

    def training_step(self, model, inputs, *others):
        self.rows += split_rows(inputs)
        return super().training_step(model, inputs, *others)


def tiny_model():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=small_tokenizer().vocab_size, **sizes)
    )


def settings(folder, **keys):
    usual = {"use_cpu": True, "report_to": "none", "disable_tqdm": True, "save_strategy": "no"}
    logs = {"logging_steps": 1, "logging_nan_inf_filter": False}
    return transformers.TrainingArguments(folder, **{**usual, **logs, **keys})


def train(recipe, folder, keys, resume=None, build=torch_loader, **train_keys):
    trainer = Recorder(tiny_model(), settings(folder, **keys), train_dataset=build(recipe, dp_rank="auto"))
    trainer.train(resume and f"{folder}/checkpoint-{resume}", **train_keys)
    return trainer


def trained_rows(*arguments):
    return train(*arguments).rows


def logged(trainer, key="loss"):
    return [entry[key] for entry in trainer.state.log_history if key in entry]


class Updates(transformers.TrainerCallback):
    """Counts the batches of each optimizer step."""

    def __init__(self):
        self.batches = []

    def on_step_begin(self, *_, **__):
        self.batches.append(1)

    def on_substep_end(self, *_, **__):
        self.batches[-1] += 1


def uneven_runs(recipe, folder):
    """Epochs that do not fill their last update: of 10 batches, of 3, and of 10 from a checkpoint."""
    runs = []
    for rows, resume in [(10, None), (3, None), (10, f"{folder}/10/checkpoint-2")]:
        keys = {"num_train_epochs": 2, "gradient_accumulation_steps": 4, "optim": "sgd", "learning_rate": 0.5}
        args = settings(f"{folder}/{rows}", save_strategy="steps", save_steps=2, **keys)
        model, updates = tiny_model(), Updates()
        torch.manual_seed(0)  # Versions differ in how they draw a new model's weights.
        for weights in model.parameters():
            torch.nn.init.normal_(weights, std=0.3)
        trainer = Recorder(model, args, None, torch_loader(recipe, max_rows=rows), callbacks=[updates])
        trainer.train(resume)
        assert args.gradient_accumulation_steps == 4
        rows = [list(dict(row)["input_ids"]) for row in trainer.rows]
        runs.append({"updates": updates.batches, "rows": rows, "losses": logged(trainer)})
    return transformers.__version__, runs
