import json
import os
import runpy
import signal
import sys

import datasets
import pytest
import torch
import transformers
import trl
from support.data import ROOT, SMALL_TOKENIZER
from support.loaders import make_texts
from torch_jobs import run_ranks, torch_loader
from trainer_jobs import logged, tiny_model

import tokenloom as tl

PROMPTS, GOOD, BAD = (make_texts(tag, 13, words=(1, 4)) for tag in "pgb")


def turn(role, content):
    return [{"role": role, "content": content}]


PAIRS = [
    {"prompt": turn("user", prompt), "chosen": turn("assistant", good), "rejected": turn("assistant", bad)}
    for prompt, good, bad in zip(PROMPTS, GOOD, BAD, strict=True)
]
TASKS = {
    "SFT": ("chat", [{"messages": pair["prompt"] + pair["chosen"]} for pair in PAIRS]),
    "DPO": ("preference", PAIRS),
    "Reward": ("preference", [{**pair, "margin": i / 4} for i, pair in enumerate(PAIRS)]),
    "KTO": (
        {"kind": "preference", "label_field": "label"},
        [
            {"prompt": pair["prompt"], "completion": pair["chosen"], "label": i % 3 > 0}
            for i, pair in enumerate(PAIRS)
        ],
    ),
}


def loader_for(task, **keys):
    template, records = TASKS[task]
    sources = [tl.Source(records, name="records", template=template)]
    return torch_loader({"sources": sources, "seq_len": 64, "layout": "pad", "dp_rank": "auto"}, **keys)


def make_trainer(task, folder, train, held_out=None, mixin=True, **keys):
    usual = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "report_to": "none"}
    usual |= {"disable_tqdm": True, "save_strategy": "no", "logging_steps": 1, "num_train_epochs": 1}
    usual |= {"optim": "sgd", "learning_rate": 0.1, "lr_scheduler_type": "constant"}
    model, others = tiny_model(), {}
    if task == "Reward":
        model.config.num_labels = 1
        model = transformers.LlamaForSequenceClassification(model.config)
    elif task in ("DPO", "KTO"):  # With an equal reference, the first loss would not depend on the data.
        others["ref_model"] = transformers.LlamaForCausalLM(model.config)
    elif task == "GRPO":
        others["reward_funcs"] = lambda completions, answer, **_: [
            float(len(str(one))) for one in completions
        ]
    kind = getattr(trl, f"{task}Trainer")
    return (type("Trainer", (tl.torch.TrainerMixin, kind), {}) if mixin else kind)(
        model,
        args=getattr(trl, f"{task}Config")(str(folder), **usual | keys),
        train_dataset=train,
        eval_dataset=held_out,
        processing_class=transformers.AutoTokenizer.from_pretrained(SMALL_TOKENIZER),
        **others,
    )


def real_rows(batch):
    """Each row's tokens. Of a pair, the chosen ones and then the rejected."""
    lines = [
        ids[mask == 1].tolist() for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)
    ]
    if "completion_mask" in batch:
        half = len(lines) // 2
        lines = [chosen + rejected for chosen, rejected in zip(lines[:half], lines[half:], strict=True)]
    return [line for line in lines if line]


def train_and_write_rows(task, folder, killed_at=None):
    """Writes down each step's rows as it goes, since the process may not live to return them."""
    loader = loader_for(task, batch_size=2)
    trainer = make_trainer(task, folder, loader, save_strategy="steps", save_steps=2)
    training_step = trainer.training_step

    def step(model, inputs, *others):
        if trainer.state.global_step == killed_at:
            torch.distributed.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
        file = folder / f"{loader.dp_size}-ranks-{trainer.state.global_step}-{loader.dp_rank}.rows"
        file.write_text(json.dumps(real_rows(inputs)))
        return training_step(model, inputs, *others)

    trainer.training_step = step
    trainer.train(killed_at is None)


@pytest.mark.parametrize("task", ["SFT", "DPO"])
def test_a_run_killed_on_two_processes_goes_on_on_one_with_every_row_once(task, tmp_path):
    run_ranks(2, train_and_write_rows, task, tmp_path, 3, killed=True)
    train_and_write_rows(task, tmp_path)
    # The third step came after the checkpoint, so the model does not have it.
    files = [*tmp_path.glob("2-ranks-[01]-*.rows"), *tmp_path.glob("1-ranks-*.rows")]
    trained = [row for file in files for row in json.loads(file.read_text())]
    assert len(files) == 4 + 3
    assert sorted(trained) == sorted(row for batch in loader_for(task) for row in real_rows(batch))
    assert len(trained) == len(PAIRS)


def losses(task, folder, batch_size, rows):
    """Evaluation's, then each step's, then evaluation's again."""
    loader = loader_for(task, batch_size=batch_size, shuffle=False, max_rows=rows)
    # A trainer of its own, since accelerate does not wrap a model in DDP once it has been evaluated.
    before = make_trainer(task, folder, loader, {"held_out": loader}).evaluate()["eval_held_out_loss"]
    trainer = make_trainer(task, folder, loader)
    trainer.train()
    return [before, *logged(trainer), trainer.evaluate(loader)["eval_loss"]]


@pytest.mark.parametrize("task", TASKS)
def test_losses_equal_those_of_trls_own_pipeline(task, tmp_path):
    """Seven rows in batches of four, so the last batch has filler."""
    records = datasets.Dataset.from_list(TASKS[task][1][:7])
    keys = {"per_device_train_batch_size": 4, "per_device_eval_batch_size": 4}
    if task == "KTO":  # Undoes the shuffle that it always makes.
        places = datasets.Dataset.from_dict({"place": range(7)}).shuffle(seed=42)["place"]
        records = records.select(sorted(range(7), key=list(places).__getitem__))
    if task == "SFT":
        records = datasets.Dataset.from_list(
            [
                {name: batch[name][0] for name in ("input_ids", "labels")}
                for batch in loader_for(task, shuffle=False)
            ][:7]
        )
    theirs = make_trainer(task, tmp_path, records, mixin=False, train_sampling_strategy="sequential", **keys)
    theirs.train()
    before, *steps, after = losses(task, tmp_path, 4, 7)
    assert steps == pytest.approx(logged(theirs), rel=1e-5)
    assert len(steps) == 2
    assert after < before


def losses_of_tasks(folder, batch_size):
    return [
        loss
        for task in ("SFT", "DPO", "Reward")
        for rows in (5, 7)
        for loss in losses(task, folder, batch_size, rows)
    ]


def kto_and_predictions(folder, batch_size):
    loader = loader_for("Reward", batch_size=batch_size, max_rows=5)
    rewards = make_trainer("Reward", folder, loader).predict(loader).predictions
    return rewards.ravel().tolist(), losses("KTO", folder, 2, 5)


def on_any_ranks(folder, batch_size):
    return losses_of_tasks(folder, batch_size), *kto_and_predictions(folder, batch_size)


def test_filler_changes_no_loss_and_no_prediction_on_two_processes(tmp_path):
    """Of five rows, the last step leaves one rank with filler alone."""
    alone, rewards, _ = on_any_ranks(tmp_path, 4)
    assert len(rewards) == 2 * 5
    for shared, shared_rewards, kto in run_ranks(2, on_any_ranks, tmp_path, 2):
        assert shared == pytest.approx(alone, rel=1e-4)
        assert shared_rewards == pytest.approx(rewards, abs=1e-6)
        assert len(kto) == 4
        assert all(0 < loss < 1 for loss in kto)


def test_packed_chat_trains_and_generation_stops_where_a_turn_ends(tmp_path):
    loader = loader_for("SFT", layout="best_fit", boundaries=True)
    with pytest.warns(UserWarning, match="packing has no effect"):
        trainer = make_trainer(
            "SFT", tmp_path, loader, loader, packing=True, dataset_kwargs={"skip_prepare_dataset": True}
        )
    before = trainer.evaluate()["eval_loss"]
    assert trainer.train().global_step == loader.count_steps()
    assert trainer.evaluate(loader)["eval_loss"] < before
    assert loader.tokenizer.encode("<|im_end|>")[0] in trainer.model.generation_config.eos_token_id


def grpo(folder, **keys):
    records = [{"prompt": turn("user", prompt), "answer": i} for i, prompt in enumerate(PROMPTS)]
    dataset = tl.records([records], epochs=None, **keys).to_dataset()
    sizes = {"per_device_train_batch_size": 2, "num_generations": 2, "max_completion_length": 3}
    return make_trainer("GRPO", folder, dataset, mixin=False, max_steps=2, **sizes).train().global_step


def grpo_on_two(folder):
    with pytest.raises(tl.RecipeError, match="dp_rank=0 and dp_size=1"):
        grpo(folder, dp_rank="auto")
    return grpo(folder, dp_rank=0, dp_size=1)


def test_grpo_takes_steps_on_records(tmp_path):
    assert [grpo(tmp_path), *run_ranks(2, grpo_on_two, tmp_path)] == [2] * 3


def test_a_data_set_of_records_repeats_itself_and_moves_nothing(three):
    records = tl.records(three)
    first, whole = next(records), list(tl.records(three))
    dataset = records.to_dataset()
    assert isinstance(dataset, datasets.IterableDataset)
    assert [first, *dataset] == [first, *dataset.map(lambda record: record)] == [first, *records] == whole
    with pytest.warns(UserWarning, match="one rank's records"):
        assert list(tl.records(three, dp_rank=1, dp_size=2).to_dataset()) == whole[1::2]


@pytest.mark.parametrize(
    ("trainer", "task", "keys", "message"),
    [
        ("DPO", "SFT", {}, "DPOTrainer needs a loader of template: preference"),
        ("DPO", "KTO", {}, "DPOTrainer needs a loader of template: preference"),
        ("KTO", "DPO", {}, "label_field"),
        ("SFT", "DPO", {}, "SFTTrainer needs a loader of text, chat"),
        ("DPO", "DPO", {"precompute_ref_log_probs": True}, "precompute_ref_log_probs"),
        ("GRPO", "SFT", {}, "to_dataset"),
    ],
)
def test_what_would_train_wrongly_is_refused(trainer, task, keys, message, tmp_path):
    with pytest.raises(tl.RecipeError, match=message):
        make_trainer(trainer, tmp_path, loader_for(task, batch_size=2), **keys).train()


def test_a_map_style_data_set_and_an_old_trl_are_refused(recipe, tmp_path, monkeypatch):
    with pytest.raises(tl.RecipeError, match="give it a tl.torch.Loader"):
        make_trainer("SFT", tmp_path, tl.Dataset(tokenizer=SMALL_TOKENIZER, seq_len=16, **recipe))
    monkeypatch.setattr(sys.modules["trl"], "__version__", "1.7.1")
    with pytest.raises(tl.RecipeError, match="needs trl 1.8 or later"):
        make_trainer("KTO", tmp_path, loader_for("KTO", batch_size=2))


def test_the_example_trains_and_resumes(tmp_path):
    tiny_model().save_pretrained(tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(SMALL_TOKENIZER).save_pretrained(tmp_path / "model")
    main = runpy.run_path(str(ROOT / "examples/dpo.py"))["main"]
    flags = ["--out", str(tmp_path / "run"), "--model", str(tmp_path / "model"), "--cpu"]
    steps = main(flags).state.global_step
    assert main([*flags, "--epochs", "2", "--resume"]).state.global_step == 2 * steps > 0
