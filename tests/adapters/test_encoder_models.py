"""BERT and T5 take the batches of their tasks as they are, and the mixin refuses a model of another task."""

import pytest
import torch
import transformers
from support.data import ROOT
from support.encoders import COMPLETION, PAIRS, wordpiece, write_records

import tokenloom as tl

LONGEST = {"kind": "pad", "width": "longest", "group_by_length": 8}
TASKS = {
    "mlm": ({"kind": "text", "field": "a"}, {"objective": "mlm"}),
    "classes": (PAIRS, {"layout": LONGEST}),
    "scores": ({**PAIRS, "label_field": "score"}, {}),
    "seq2seq": (COMPLETION, {"objective": {"kind": "seq2seq", "targets_len": 12}, "layout": LONGEST}),
    "causal": (COMPLETION, {"layout": "pad"}),
}


class Trainer(tl.torch.TrainerMixin, transformers.Trainer):
    pass


def make_model(task, vocab_size=768):
    torch.manual_seed(0)
    if task == "seq2seq":
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
        config = transformers.T5Config(vocab_size=vocab_size, decoder_start_token_id=0, **sizes)
        return transformers.T5ForConditionalGeneration(config)
    if task == "causal":
        config = transformers.GPT2Config(
            vocab_size=vocab_size, n_embd=16, n_layer=1, n_head=2, n_positions=64
        )
        return transformers.GPT2LMHeadModel(config)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=vocab_size, num_labels=1 if task == "scores" else 3, **sizes)
    return (transformers.BertForMaskedLM if task == "mlm" else transformers.BertForSequenceClassification)(
        config
    )


def make_loader(folder, task, **more):
    template, keys = TASKS[task]
    sources = [{"path": write_records(folder, 16), "template": template}]
    return tl.torch.Loader(sources, wordpiece(), 24, batch_size=8, epochs=None, **keys, **more)


def make_trainer(folder, model, task, cls=Trainer):
    args = transformers.TrainingArguments(
        folder, max_steps=2, report_to="none", save_strategy="no", use_cpu=True, disable_tqdm=True
    )
    return cls(model, args, train_dataset=make_loader(folder, task))


@pytest.mark.parametrize("task", ["mlm", "classes", "scores", "seq2seq"])
def test_the_loss_falls(tmp_path, task):
    model = make_model(task)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    losses = []
    for batch in make_loader(tmp_path, task, max_rows=8 * 60):
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert sum(losses[-6:]) < 0.6 * sum(losses[:6])


@pytest.mark.parametrize(
    ("name", "task"), [("mlm", "mlm"), ("classification", "classes"), ("seq2seq", "seq2seq")]
)
def test_the_ready_made_recipes(name, task):
    loader = tl.torch.Loader.from_recipe(ROOT / "recipes" / f"{name}.yaml")
    model = make_model(task, loader.tokenizer.vocab_size)
    assert model(**next(iter(loader))).loss.isfinite()


@pytest.mark.parametrize("task", TASKS)
def test_the_mixin_takes_only_a_model_that_fits(tmp_path, task):
    assert make_trainer(tmp_path, make_model(task), task).train().training_loss > 0
    for other in TASKS.keys() - {task, "scores"}:
        with pytest.raises(tl.RecipeError, match=r"would learn the wrong task|num_labels=1"):
            make_trainer(tmp_path, make_model(other), task).train()


def test_the_mixin_counts_the_classes(tmp_path):
    with pytest.raises(tl.RecipeError, match="num_labels=3"):
        make_trainer(tmp_path, make_model("scores"), "classes").train()


def test_a_loss_of_the_user_s_own_may_use_any_batch(tmp_path):
    class Masking(Trainer):
        def compute_loss(self, model, inputs, **_):
            return model(inputs["input_ids"] * 0, labels=inputs["labels"]).loss

    assert make_trainer(tmp_path, make_model("mlm"), "causal", Masking).train().training_loss > 0
