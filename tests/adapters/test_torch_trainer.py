import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers
from support.data import ROOT
from support.loaders import all_rows, make_loader, small_tokenizer, split_rows
from torch_jobs import interleave, is_filler, run_ranks, torch_loader
from trainer_jobs import Recorder, logged, settings, tiny_model, train, trained_rows, uneven_runs

import tokenloom as tl


def rounds(recipe, count):
    loader = make_loader(recipe)
    return [[row for batch in loader for row in split_rows(batch)] for _ in range(count)]


@pytest.mark.parametrize("lanes", [1, 4])
def test_two_processes_train_on_every_row_once_across_a_checkpoint(recipe, tmp_path, lanes):
    recipe = {**recipe, "batch_size": 2, "boundaries": True}
    if lanes > 1:
        recipe |= {"lanes": lanes, "epochs": None, "max_rows": 45}
    keys = {
        "num_train_epochs": 1,
        "gradient_accumulation_steps": 2,
        "save_strategy": "steps",
        "save_steps": 2,
    }
    whole = all_rows(recipe)
    assert len(whole) % 4
    assert interleave(run_ranks(2, trained_rows, recipe, tmp_path, keys)) == whole
    assert interleave(run_ranks(2, trained_rows, recipe, tmp_path, keys, 2)) == whole[16:]
    assert interleave([trained_rows({**recipe, "batch_size": 3}, tmp_path, keys, 2)]) == whole[16:]
    # The checkpoint that the run on one process wrote: 16 rows, then two steps of 6.
    assert interleave(run_ranks(2, trained_rows, recipe, tmp_path, keys, 4)) == whole[28:]


@pytest.mark.parametrize("length", [{"num_train_epochs": 2}, {"max_steps": 7}])
@pytest.mark.parametrize("accumulation", [1, 2])
def test_resuming_from_every_checkpoint_equals_the_unbroken_run(recipe, tmp_path, length, accumulation):
    recipe = {**recipe, "batch_size": 2, "max_rows": 6}
    keys = {**length, "gradient_accumulation_steps": accumulation, "save_strategy": "steps", "save_steps": 1}
    unbroken = train(recipe, tmp_path, keys)
    steps = unbroken.state.global_step
    assert steps == length.get("max_steps", 6 if accumulation == 1 else 4)
    assert unbroken.rows == sum(rounds(recipe, 4), [])[: len(unbroken.rows)]  # noqa: RUF017
    for step in range(1, steps + 1):
        resumed = train(recipe, tmp_path, {**keys, "save_strategy": "no"}, step)
        assert logged(resumed) == logged(unbroken)
        assert resumed.state.global_step == steps
        assert resumed.rows == unbroken.rows[len(unbroken.rows) - len(resumed.rows) :]
        if "num_train_epochs" in length:
            assert resumed.state.epoch == 2


@pytest.mark.parametrize("drop_last", [False, True])
def test_epochs_of_different_lengths_are_trained_whole(recipe, tmp_path, drop_last):
    sources = [tl.Source(path, weight=1) for path in recipe["sources"]]
    recipe = {"sources": sources, "stop": "first_exhausted", "layout": "best_fit"}
    epochs = rounds(recipe, 4)
    assert len({len(rows) for rows in epochs}) > 1
    keys = {"num_train_epochs": 4, "gradient_accumulation_steps": 2}
    trainer = train({**recipe, "batch_size": 5, "drop_last": drop_last}, tmp_path, keys, build=make_loader)
    kept = [row for rows in epochs for row in rows[: len(rows) // 5 * 5 if drop_last else None]]
    assert interleave([trainer.rows]) == kept
    assert (trainer.state.global_step, trainer.state.epoch) == (trainer.state.max_steps, 4)


def test_a_fraction_of_an_epoch_and_a_second_train(recipe, tmp_path):
    recipe = {**recipe, "batch_size": 2, "max_rows": 8}
    trainer = train(recipe, tmp_path, {"num_train_epochs": 1.5})
    first, second = rounds(recipe, 2)
    assert trainer.rows == first + second[:4]
    assert logged(trainer, "epoch")[:6] == [0.25, 0.5, 0.75, 1, 1.25, 1.5]
    assert (trainer.args.max_steps, trainer.args.ignore_data_skip) == (-1, False)
    trainer.train()
    assert trainer.rows == (first + second[:4]) * 2


def test_boundary_keys_reach_the_model(recipe, tmp_path):
    loader, model, seen = torch_loader(recipe, boundaries=True), tiny_model(), {}
    model.register_forward_pre_hook(lambda _, __, keywords: seen.update(keywords), with_kwargs=True)
    Recorder(model, settings(tmp_path, max_steps=1), None, loader).train()
    assert set(next(iter(loader))) <= set(seen)
    assert "attention_mask" not in seen


def train_with_filler(recipe, folder):
    results = []
    for keys, takes_count in [({}, True), ({"average_tokens_across_devices": False}, True), ({}, False)]:
        loader = torch_loader(recipe, max_rows=3, dp_rank="auto")
        keys |= {"num_train_epochs": 1, "optim": "sgd", "learning_rate": 0.1, "label_smoothing_factor": 0.1}
        trainer = Recorder(tiny_model(), settings(folder, **keys), train_dataset=loader)
        trainer.model_accepts_loss_kwargs = takes_count
        trainer.train()
        assert all(weights.isfinite().all() for weights in trainer.model.parameters())
        results.append((logged(trainer), is_filler(trainer.rows[-1])))
    return results


def test_a_batch_of_filler_adds_nothing_to_the_loss(recipe, tmp_path):
    first, second = run_ranks(2, train_with_filler, recipe, tmp_path)
    assert [filler for _, filler in first + second] == [False] * 3 + [True] * 3
    assert all(len(losses) == 2 and np.isfinite(losses).all() for losses, _ in first)
    keys = {"num_train_epochs": 1, "optim": "sgd", "learning_rate": 0.1, "label_smoothing_factor": 0.1}
    alone = train({**recipe, "max_rows": 3, "batch_size": 2}, tmp_path, keys)
    assert first[0][0] == pytest.approx(logged(alone), rel=1e-5)


def test_an_encoder_decoder_trains_on_denoising_rows_and_survives_filler(recipe, tmp_path):
    tokenizer = tl.Tokenizer.load(small_tokenizer(), extra_ids=8)
    loader = torch_loader(recipe, tokenizer=tokenizer, objective="span_corruption", max_rows=2)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=tokenizer.vocab_size, decoder_start_token_id=0, **sizes)
    model, losses = transformers.T5ForConditionalGeneration(config), []

    class WithFiller(Recorder):
        def training_step(self, model, inputs, *others):
            losses.append(super().training_step(model, filler, *others).item())
            return super().training_step(model, inputs, *others)

    keys = {"tokenizer": tokenizer, "objective": "span_corruption", "max_rows": 1}
    [filler] = torch_loader(recipe, dp_rank=1, dp_size=2, **keys)
    trainer = WithFiller(model, settings(tmp_path, num_train_epochs=1), None, loader)
    trainer.train()
    assert losses == [0, 0]
    assert min(logged(trainer)) > 1
    assert all(weights.isfinite().all() for weights in model.parameters())


def evaluate(recipe, folder):
    def count_rows(prediction, compute_result=True):
        counts.append(len(prediction.label_ids))
        return {"rows": sum(counts)} if compute_result else {}

    loader, results = torch_loader(recipe, batch_size=2, dp_rank="auto"), []
    for keys in [{}, {"average_tokens_across_devices": False}, {"batch_eval_metrics": True}]:
        counts = []
        trainer = Recorder(
            tiny_model(), settings(folder, **keys), eval_dataset={"x": loader}, compute_metrics=count_rows
        )
        metrics = trainer.evaluate()
        results.append((metrics["eval_x_loss"], metrics["eval_x_rows"]))
    assert loader.stats()["rows"] == 0
    return results, trainer.predict(loader).label_ids.tolist()


def test_evaluation_is_per_token_and_in_order_on_any_number_of_processes(recipe, tmp_path):
    recipe = {**recipe, "layout": "crop", "max_rows": 9}
    batch = next(iter(torch_loader(recipe, batch_size=9)))
    loss = tiny_model()(**batch).loss.item()
    for results, labels in [evaluate(recipe, tmp_path), *run_ranks(2, evaluate, recipe, tmp_path)]:
        assert results == [(pytest.approx(loss, rel=1e-6), 9)] * 3
        assert labels == batch["labels"].tolist()


def test_a_checkpoint_of_another_recipe_or_without_a_state_is_refused(recipe, tmp_path):
    train(recipe, tmp_path, {"max_steps": 2, "save_strategy": "steps", "save_steps": 2})
    keys, longer = {"max_steps": 3}, {**recipe, "seq_len": 24}
    with pytest.raises(tl.StateError, match="seq_len was 16"):
        train(longer, tmp_path, keys, 2)
    assert train(longer, tmp_path, keys, 2, allow_changes=True).train_dataset.stats()["rows"] == 3

    file = tmp_path / "checkpoint-2" / "tokenloom_state.json"
    saved = json.loads(file.read_text())
    assert (saved["step"], saved["epoch"], saved["states"][0]["row"]) == (2, 0, 2)
    file.unlink()
    with pytest.raises(tl.StateError, match="ignore_data_skip=True"):
        train(recipe, tmp_path, keys, 2)
    assert train(recipe, tmp_path, {**keys, "ignore_data_skip": True}, 2).rows == all_rows(recipe)[:1]


def test_epochs_keep_their_count_across_a_change_and_a_skip(recipe, tmp_path):
    recipe = {**recipe, "batch_size": 4, "max_rows": 8}
    train(
        recipe, tmp_path, {"num_train_epochs": 2, "gradient_accumulation_steps": 3, "save_strategy": "epoch"}
    )
    longer = train({**recipe, "seq_len": 24}, tmp_path, {"num_train_epochs": 2}, 1, allow_changes=True)
    assert (len(longer.rows), longer.state.epoch) == (8, 2)

    loader = torch_loader(recipe)
    loader.load_state_dict(json.loads((tmp_path / "checkpoint-1/tokenloom_state.json").read_text())["states"])
    loader.skip(1)
    trainer = Recorder(
        tiny_model(), settings(tmp_path, num_train_epochs=2, ignore_data_skip=True), None, loader
    )
    trainer.train(tmp_path / "checkpoint-1")
    assert trainer.rows == rounds({**recipe, "batch_size": 1}, 2)[1][4:]


@pytest.mark.parametrize(
    ("loader_keys", "keys", "message"),
    [
        ({"epochs": None}, {}, "needs max_steps"),
        ({"max_rows": 0}, {}, "no step to train"),
        ({"dp_rank": 0, "dp_size": 2}, {}, 'dp_rank="auto"'),
        ({"ignore_index": -1}, {}, "ignore_index"),
        ({}, {"auto_find_batch_size": True}, "auto_find_batch_size"),
        ({"epochs": None}, {"max_steps": 1, "eval_on_start": True}, "must end"),
    ],
)
def test_settings_that_would_train_wrongly_are_refused(recipe, tmp_path, loader_keys, keys, message):
    loader = torch_loader(recipe, **loader_keys)
    with pytest.raises(tl.RecipeError, match=message):
        Recorder(tiny_model(), settings(tmp_path, **keys), None, loader, loader).train()


def test_settings_that_the_loader_overrules_are_told(recipe, tmp_path):
    loader = torch_loader(recipe, epochs=2, max_rows=1)
    with pytest.warns(UserWarning) as caught:
        Recorder(
            tiny_model(), settings(tmp_path, per_device_train_batch_size=4), tl.torch.collate, loader
        ).train()
    for subject in ("data_collator", "per_device_train_batch_size is 4", "Trainer's 3 epochs"):
        assert any(subject in str(warning.message) for warning in caught)


class WrongOrder(transformers.Trainer, tl.torch.TrainerMixin):
    pass


def train_plainly(recipe, folder):
    for kind, build in [
        (transformers.Trainer, torch_loader),
        (transformers.Trainer, make_loader),
        (WrongOrder, torch_loader),
    ]:
        loader = build(recipe, dp_rank="auto")
        trainer = kind(tiny_model(), settings(folder, max_steps=1), None, loader, loader)
        for use in (trainer.train, trainer.evaluate):
            with pytest.raises(tl.RecipeError, match=r"tl\.torch\.TrainerMixin"):
                use()


def test_the_plain_trainer_is_refused(recipe, tmp_path):
    train_plainly(recipe, tmp_path)
    run_ranks(2, train_plainly, recipe, tmp_path)


@pytest.mark.parametrize("kind", [transformers.Trainer, Recorder])
def test_a_dataset_goes_through_the_trainers_own_loader(recipe, tmp_path, kind):
    dataset = tl.Dataset(tokenizer=small_tokenizer(), seq_len=16, boundaries=True, max_rows=16, **recipe)
    trainer = kind(tiny_model(), settings(tmp_path, num_train_epochs=1), tl.torch.collate, dataset, dataset)
    assert trainer.train().global_step == 2
    assert np.isfinite(trainer.evaluate()["eval_loss"])


@pytest.mark.parametrize("event", ["on_step_begin", "on_pre_optimizer_step", "on_step_end"])
def test_a_just_in_time_checkpoint_has_the_position_of_the_last_finished_update(recipe, tmp_path, event):
    def request(self, args, state, control, **_):
        if state.global_step == 2:
            just_in_time.jit_manager.is_checkpoint_requested = True

    keys = {"max_steps": 4, "gradient_accumulation_steps": 3}
    trainer = Recorder(
        tiny_model(), settings(tmp_path, enable_jit_checkpoint=True, **keys), None, torch_loader(recipe)
    )
    callbacks = trainer.callback_handler.callbacks
    [just_in_time] = [callback for callback in callbacks if hasattr(callback, "jit_manager")]
    callbacks.insert(0, type("Signal", (transformers.TrainerCallback,), {event: request})())
    trainer.train()
    assert trainer.train_dataset.stats()["rows"] == 3 * trainer.state.global_step
    assert train(recipe, tmp_path, keys, 2).rows == all_rows(recipe)[6:12]


def test_gpt2s_loss_is_the_mean_over_predicted_labels(recipe, tmp_path):
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=small_tokenizer().vocab_size, **sizes)
    )
    loss = model(**next(iter(torch_loader(recipe, batch_size=4)))).loss.item()
    loader = torch_loader(recipe, batch_size=2, max_rows=4)
    trainer = Recorder(
        model, settings(tmp_path, max_steps=1, gradient_accumulation_steps=2), None, loader, loader
    )
    assert trainer.evaluate()["eval_loss"] == pytest.approx(loss, rel=1e-6)
    assert trainer.train().training_loss == pytest.approx(loss, rel=1e-6)


def test_the_oldest_and_the_newest_transformers_take_the_same_steps(recipe, tmp_path):
    oldest = Path(sys.prefix) / "oldest-transformers"
    if not oldest.is_dir():
        pytest.skip("`make test` installs the oldest transformers")
    recipe = {"sources": [str(path) for path in recipe["sources"]]}
    code = (
        "import sys; sys.modules['kernels'] = None\n"  # TRL brings one that is too new for it.
        f"import json, trainer_jobs; print(json.dumps(trainer_jobs.uneven_runs({recipe}, 'old')))"
    )
    path = os.pathsep.join(map(str, [oldest, ROOT / "tests", ROOT / "tests/adapters"]))
    environment = {**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    version, old = json.loads(done.stdout.splitlines()[-1])
    _, new = uneven_runs(recipe, tmp_path / "new")
    assert version == "5.0.0"
    assert [run["updates"] for run in new] == [[4, 4, 2] * 2, [3, 3], [2, 4, 4, 2]]
    for before, now in zip(old, new, strict=True):
        assert before == {**now, "losses": pytest.approx(now["losses"], rel=1e-5)}


def test_transformers_4_is_refused(recipe, tmp_path, monkeypatch):
    trainer = Recorder(tiny_model(), settings(tmp_path, max_steps=1), None, torch_loader(recipe))
    monkeypatch.setattr(sys.modules["transformers"], "__version__", "4.57.6")
    with pytest.raises(tl.RecipeError, match="needs transformers 5.0 or later, and this is 4.57.6"):
        trainer.train()
