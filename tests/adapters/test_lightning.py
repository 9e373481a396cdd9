"""Under Lightning, every row is trained on once, wherever a run is stopped."""

import itertools
import os
import runpy
import signal

import lightning
import pytest
import torch
from lightning.pytorch.plugins.environments import TorchElasticEnvironment
from support.data import ROOT
from support.loaders import Job, make_loader, small_tokenizer, split_rows
from torch.utils.data import DataLoader
from torch_jobs import interleave, is_filler, run_ranks, torch_loader

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "error:the checkpoint holds no")


class Recorder(lightning.LightningModule):
    """Its checkpoints hold the rows whose gradients have been applied."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained, self.accumulated, self.evaluations = [], [], []

    def training_step(self, batch):
        self.accumulated += split_rows(batch)
        return self.weight * batch["attention_mask"].sum()

    def optimizer_step(self, *arguments):
        super().optimizer_step(*arguments)
        self.trained += self.accumulated
        self.accumulated = []

    def on_validation_start(self):
        self.evaluations.append([])

    def validation_step(self, batch):
        self.evaluations[-1] += split_rows(batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def on_save_checkpoint(self, checkpoint):
        checkpoint["trained"] = list(self.trained)

    def on_load_checkpoint(self, checkpoint):
        self.trained = checkpoint["trained"]


class SaveEverywhere(lightning.Callback):
    def __init__(self, folder):
        self.folder, self.paths = folder, []

    def save(self, trainer, *_):
        if not trainer.sanity_checking:
            self.paths.append(self.folder / f"{len(self.paths)}.ckpt")
            trainer.save_checkpoint(self.paths[-1])

    on_train_batch_end = on_validation_end = on_train_epoch_end = save


def make_trainer(**settings):
    quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", logger=False, **quiet, **settings)


def fit(data, checkpoint=None, **settings):
    model = Recorder()
    make_trainer(**settings).fit(model, data, ckpt_path=checkpoint)
    return model


@pytest.fixture
def keys(recipe):
    return {**recipe, "tokenizer": small_tokenizer(), "seq_len": 32, "batch_size": 3}


def rounds(keys, count):
    loader = make_loader(keys)
    return [row for _ in range(count) for batch in loader for row in split_rows(batch)]


@pytest.mark.parametrize(
    "settings",
    [
        {"max_epochs": 2},
        {"max_epochs": 2, "accumulate_grad_batches": 2, "val_check_interval": 3},
        {"max_steps": 8},
    ],
    ids=["epochs", "accumulation", "steps"],
)
def test_every_checkpoint_resumes_at_the_first_untrained_row(keys, tmp_path, settings):
    saver = SaveEverywhere(tmp_path)
    whole = fit(tl.lightning.DataModule(keys, keys), callbacks=saver, **settings).trained
    assert whole == rounds(keys, 2)[: 3 * settings.get("max_steps", 99)] and len(saver.paths) > 10
    for path in saver.paths:
        assert fit(tl.lightning.DataModule(keys, keys), path, **settings).trained == whole, path.name


def test_an_endless_recipe_goes_on_through_limited_epochs(keys, tmp_path):
    keys["epochs"], saver, settings = None, SaveEverywhere(tmp_path), {"limit_train_batches": 2}
    whole = fit(tl.lightning.DataModule(keys), callbacks=saver, max_epochs=3, **settings).trained
    assert whole == Job(keys).take(6)
    for path in saver.paths:
        assert fit(tl.lightning.DataModule(keys), path, max_epochs=3, **settings).trained == whole, path.name


@pytest.mark.parametrize(
    "wrap", [lambda loader: loader, lambda loader: stateful(loader)], ids=["bare", "stateful"]
)
def test_a_plain_loader_loses_no_batch_at_a_resume(keys, tmp_path, wrap):
    saver = SaveEverywhere(tmp_path)
    whole = fit(wrap(torch_loader(keys)), callbacks=saver, max_steps=8).trained
    assert whole == rounds(keys, 2)[:24]
    for path in saver.paths:
        assert fit(wrap(torch_loader(keys)), path, max_steps=8).trained == whole, path.name


def stateful(loader):
    from torchdata.stateful_dataloader import StatefulDataLoader

    return StatefulDataLoader(loader, batch_size=None)


def test_after_fit_a_loader_stands_at_the_first_untrained_row(keys):
    loader = torch_loader(keys)
    trained = fit(DataLoader(loader, batch_size=None), max_steps=2).trained
    assert loader.stats()["rows"] == 6
    assert trained + [row for batch in loader for row in split_rows(batch)] == rounds(keys, 1)


def test_every_evaluation_has_the_same_rows(keys):
    model = fit(tl.lightning.DataModule(keys, {**keys, "seed": 5}), max_epochs=2)
    sanity, *evaluations = model.evaluations
    assert evaluations == [rounds({**keys, "seed": 5}, 1)] * 2 and sanity == evaluations[0][:6]


def test_a_new_trainer_starts_again_and_an_old_one_goes_on(keys):
    data, model, trainer = tl.lightning.DataModule(keys), Recorder(), make_trainer(max_steps=2)
    trainer.fit(model, data)
    trainer.fit_loop.epoch_loop.max_steps = 4
    trainer.fit(model, data)
    assert model.trained == fit(data, max_steps=4).trained == rounds(keys, 1)[:12]
    assert data.loader.stats()["rows"] == 12


def test_another_recipe_needs_allow_changes(keys, tmp_path):
    saver = SaveEverywhere(tmp_path)
    fit(tl.lightning.DataModule(keys), callbacks=saver, max_steps=1)
    with pytest.raises(tl.StateError, match="allow_changes"):
        fit(tl.lightning.DataModule(keys, seq_len=8), saver.paths[0], max_steps=2)
    data = tl.lightning.DataModule(keys, seq_len=8, allow_changes=True)
    fit(data, saver.paths[0], max_steps=2)
    assert data.loader.stats()["rows"] == 6


def test_a_checkpoint_without_a_position_is_warned_of(keys, tmp_path):
    saver = SaveEverywhere(tmp_path)
    fit(DataLoader(list(torch_loader(keys)), batch_size=None), callbacks=saver, max_steps=1)
    with pytest.warns(UserWarning, match="starts at row 0"):
        fit(tl.lightning.DataModule(keys), saver.paths[0], max_steps=2)


def test_it_takes_over_from_a_plain_loader(keys, tmp_path):
    saver = SaveEverywhere(tmp_path)
    fit(torch_loader(keys), callbacks=saver, max_steps=1)
    assert fit(tl.lightning.DataModule(keys), saver.paths[0], max_steps=3).trained == rounds(keys, 1)[:9]


class Kill(lightning.Callback):
    def on_train_batch_end(self, trainer, model, *_):
        folder = trainer.default_root_dir
        if trainer.global_step == 2:
            trainer.save_checkpoint(f"{folder}/saved.ckpt")
            torch.save(model.trained, f"{folder}/rank-{trainer.global_rank}")
        if trainer.global_step == 3:
            trainer.strategy.barrier()
            os.kill(os.getpid(), signal.SIGKILL)


def train_until_killed(keys, folder):
    place = {"devices": 2, "strategy": "ddp", "plugins": TorchElasticEnvironment()}
    fit(tl.lightning.DataModule(keys), max_epochs=1, callbacks=Kill(), default_root_dir=folder, **place)


@pytest.mark.parametrize("extra", [{}, {"lanes": 2, "epochs": None, "max_rows": 29}], ids=["plain", "lanes"])
def test_killed_on_two_processes_it_resumes_on_one_and_trains_on_every_row_once(keys, tmp_path, extra):
    keys |= {"seq_len": 16, "batch_size": 2, **extra}
    run_ranks(2, train_until_killed, keys, tmp_path, killed=True)
    before = [torch.load(tmp_path / f"rank-{rank}") for rank in range(2)]
    after = fit(tl.lightning.DataModule(keys), tmp_path / "saved.ckpt", max_epochs=1).trained[
        len(before[0]) :
    ]
    assert len(interleave(before)) == 8
    assert interleave(before) + list(itertools.filterfalse(is_filler, after)) == Job(keys).take()


def test_the_example_learns_and_resumes(tmp_path):
    main = runpy.run_path(str(ROOT / "examples" / "train_lightning.py"))["main"]
    first = main(["--out", str(tmp_path), "--epochs", "1"])
    second = main(["--out", str(tmp_path), "--epochs", "2"])
    assert second.ckpt_path and second.current_epoch == 2
    assert second.callback_metrics["validation_loss"] < first.callback_metrics["validation_loss"]
