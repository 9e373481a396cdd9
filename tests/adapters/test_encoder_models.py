"""BERT and T5 take the batches of their tasks as they are, and the mixin refuses a model of another task."""

import json

import numpy as np
import pytest
import torch
import transformers
from support.data import ROOT
from support.encoders import COMPLETION, PAIRS, WORDPIECE, make_records, wordpiece, write_records
from support.stores import tokenize
from torch_jobs import run_ranks
from trainer_jobs import settings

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
    sizes |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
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
def test_the_loss_falls(tmp_path, monkeypatch, task):
    # The records' texts say nothing of their classes, so here the second text is the class's name.
    monkeypatch.setitem(TASKS, "classes", ({**PAIRS, "pair_field": "name"}, {"layout": LONGEST}))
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


def eleven_rows(task, batch_size, **keys):
    template, own = TASKS[task]
    sources = [tl.Source(make_records(11), name="records", template=template)]
    keys = {"shuffle": False, **own, "layout": {"kind": "pad", "width": "longest"}, **keys}
    return tl.torch.Loader(sources, wordpiece(), 24, batch_size=batch_size, **keys)


def summed_squares(outputs, labels, num_items_in_batch):
    return (outputs.logits[:, 0] - labels).square().sum() / num_items_in_batch


CASES = [("mlm", None), ("classes", None), ("scores", None), ("scores", summed_squares), ("seq2seq", None)]


def one_update_each(folder, batch_size):
    results = []
    for task, function in CASES:
        loader = eleven_rows(task, batch_size, dp_rank="auto", keep=["name", "score"])
        keys = {"optim": "sgd", "learning_rate": 0.1, "max_grad_norm": 0, "ddp_find_unused_parameters": False}
        args = settings(folder, num_train_epochs=1, gradient_accumulation_steps=6, **keys)
        trainer = Trainer(make_model(task), args, train_dataset=loader, compute_loss_func=function)
        loss = trainer.train().training_loss
        logits, labels, metrics = trainer.predict(loader)
        logits = logits[0] if task == "seq2seq" else logits
        results.append((loss, metrics["test_loss"], logits, labels))
    return results


@pytest.mark.parametrize(("ranks", "batch_size"), [(1, 5), (2, 1)])
def test_an_update_and_predictions_equal_those_of_one_whole_batch(tmp_path, ranks, batch_size):
    """The last batch is short. On two ranks it leaves one with filler alone."""
    arguments = (one_update_each, tmp_path, batch_size)
    by_rank = run_ranks(ranks, *arguments) if ranks > 1 else [one_update_each(tmp_path, batch_size)]
    for (task, _), *results in zip(CASES, *by_rank, strict=True):
        model, [batch] = make_model(task), eleven_rows(task, 11)
        before = model(**batch).loss
        before.backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()
        after = model(**batch)
        compared = batch["labels"].numpy() != -100
        for loss, test_loss, logits, labels in results:
            assert (loss, test_loss) == pytest.approx((before.item(), after.loss.item()), rel=1e-4), task
            assert labels.tolist() == batch["labels"].tolist()
            np.testing.assert_allclose(logits[compared], after.logits.detach()[compared], atol=1e-4)


def test_an_encoder_decoder_s_labels_may_be_smoothed(tmp_path):
    model, [batch] = make_model("seq2seq"), eleven_rows("seq2seq", 11)
    logits = model(**batch).logits.transpose(1, 2)
    expected = torch.nn.functional.cross_entropy(logits, batch["labels"], label_smoothing=0.1).item()
    args = settings(tmp_path, max_steps=1, gradient_accumulation_steps=3, label_smoothing_factor=0.1)
    trainer = Trainer(model, args, train_dataset=eleven_rows("seq2seq", 4))
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-5)


def test_kept_fields_reach_compute_loss_and_only_a_model_that_names_them(tmp_path):
    class Weighted(transformers.BertForSequenceClassification):
        def forward(self, score, labels, **inputs):
            seen["model"] = set(inputs)
            return super().forward(labels=labels, **inputs)

    class Looking(Trainer):
        def compute_loss(self, model, inputs, *others, **keywords):
            seen["trainer"] = inputs["name"]
            return super().compute_loss(model, inputs, *others, **keywords)

    seen, loader = {}, eleven_rows("classes", 2, keep=["name", "score"])
    Looking(Weighted(make_model("classes").config), settings(tmp_path, max_steps=1), None, loader).train()
    assert seen == {"trainer": ["yes", "no"], "model": {"input_ids", "attention_mask", "token_type_ids"}}


def test_generation_gives_a_line_for_each_row_and_takes_no_kept_field(tmp_path):
    class Generating(tl.torch.TrainerMixin, transformers.Seq2SeqTrainer):
        pass

    keys = {"predict_with_generate": True, "generation_max_length": 4, "use_cpu": True, "report_to": "none"}
    trainer = Generating(make_model("seq2seq"), transformers.Seq2SeqTrainingArguments(tmp_path, **keys))
    found = trainer.predict(eleven_rows("seq2seq", 4, keep=["name"], source_ids=True))
    [batch] = eleven_rows("seq2seq", 11)
    inputs = batch["input_ids"], batch["attention_mask"]
    expected = trainer.model.generate(inputs[0], attention_mask=inputs[1], max_length=4)
    assert found.predictions[:, :4].tolist() == expected.tolist()
    assert found.metrics["test_loss"] == pytest.approx(trainer.model(**batch).loss.item(), rel=1e-5)


@pytest.mark.parametrize("label", ["name", None])
def test_gpt2_classifies_texts_as_it_would_from_its_own_tokenizer(tmp_path, label):
    """That gives no token_type_ids, and pads with the model's pad."""

    class Strict(transformers.GPT2ForSequenceClassification):
        def forward(self, input_ids, attention_mask, token_type_ids=None, labels=None):
            return super().forward(
                input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids, labels=labels
            )

    config = make_model("causal").config
    config.update({"num_labels": 3, "pad_token_id": 767, "resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0})
    source = tl.Source(make_records(5), template=tl.Text(field="a", pair_field="b", label_field=label))
    loader = tl.torch.Loader(source, wordpiece(), 64, batch_size=5, shuffle=False, keep=["score"])
    model, [batch] = Strict(config), loader
    assert not batch["attention_mask"].all()
    ids = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, 767)
    expected = model(ids, batch["attention_mask"], labels=batch.get("labels"))
    trainer = Trainer(model, settings(tmp_path, max_steps=1), train_dataset=loader)
    np.testing.assert_allclose(trainer.predict(loader).predictions, expected.logits.detach(), atol=1e-5)
    if label:
        assert trainer.train().training_loss == pytest.approx(expected.loss.item(), rel=1e-5)


def test_a_classifier_is_not_scored_on_the_rows_of_excluded_records(tmp_path):
    store, ids = tmp_path / "store", tmp_path / "ids.txt"
    tokenize(write_records(tmp_path, 4), "--template", json.dumps(PAIRS), out=store, tokenizer=WORDPIECE)
    ids.write_text("0123456789abcdef\n")
    with pytest.warns(UserWarning, match="no label"):
        loader = tl.torch.Loader(store, seq_len=24, order="indexed", exclude=ids)
    with pytest.raises(tl.RecipeError, match="order: streaming"):
        Trainer(make_model("classes"), settings(tmp_path)).evaluate(loader)
