"""Reads the rows of templates and objectives back as documents, replies and examples."""

import functools
import itertools

import tokenloom as tl
from support.data import SMALL_TOKENIZER
from support.loaders import make_loader

IGNORE = -100
FIM_TOKENS = ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")
# The layout of Mistral's instruction-tuned models, whose base tokenizer comes with no template.
MISTRAL_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if m.role == 'assistant' %}{{ ' ' + m.content + eos_token }}"
    "{% else %}{{ ' [INST] ' + m.content + ' [/INST]' }}{% endif %}{% endfor %}"
)


@functools.cache
def extended(*tokens, **settings):
    """The small tokenizer with more tokens."""
    return tl.Tokenizer.load(SMALL_TOKENIZER, add_tokens=list(tokens), **settings)


@functools.cache
def loaded(path, *tokens, **settings):
    return tl.Tokenizer.load(path, add_tokens=list(tokens), **settings)


def say(*turns):
    """A chat record whose turns alternate from the user's. A dict is a message as it stands."""
    roles = itertools.cycle(["user", "assistant"])
    pairs = zip(turns, roles, strict=False)
    return {"messages": [t if isinstance(t, dict) else {"role": role, "content": t} for t, role in pairs]}


def padded_loader(records, template, holdout=None, **keys):
    source = tl.Source(records, template=template, holdout=holdout)
    return make_loader(
        {"layout": "pad", "seq_len": 512, "shuffle": False, "batch_size": 16}, sources=[source], **keys
    )


def unpadded(loader):
    """Each row's ids and labels."""
    return [
        (ids[mask == 1].tolist(), labels[mask == 1].tolist())
        for batch in loader
        for ids, labels, mask in zip(
            batch["input_ids"], batch["labels"], batch["attention_mask"], strict=True
        )
        if mask.any()
    ]


def documents(records, template, **keys):
    return unpadded(padded_loader(records, template, **keys))


def segments(loader):
    """Each packed document's ids and labels, from a loader with boundaries."""
    return [
        (ids[numbers == number].tolist(), labels[numbers == number].tolist())
        for batch in loader
        for ids, labels, numbers in zip(
            batch["input_ids"], batch["labels"], batch["segment_ids"], strict=True
        )
        for number in range(1, numbers.max() + 1)
    ]


def trained_runs(labels):
    return [list(run) for ignored, run in itertools.groupby(labels, IGNORE.__eq__) if not ignored]


def replies(record, template="chat", tokenizer=None, **keys):
    """The texts that one record trains on."""
    tokenizer = tokenizer or extended()
    [(_, labels)] = documents([record], template, tokenizer=tokenizer, **keys)
    return [tokenizer.decode(run) for run in trained_runs(labels)]


def examples(loader):
    """Each encoder-decoder row's inputs and targets."""
    return [
        (ids[mask == 1].tolist(), labels[labels != IGNORE].tolist())
        for batch in loader
        for ids, labels, mask in zip(
            batch["input_ids"], batch["labels"], batch["attention_mask"], strict=True
        )
        if mask.any()
    ]


def put_back(inputs, targets, sentinels):
    """The text of an example whose prefix and EOS are removed, and where its noise is."""
    spans, tail, lowest, highest = {}, [], min(sentinels), max(sentinels)
    for token in targets:
        if lowest <= token <= highest:
            tail = spans[token] = []
        else:
            tail.append(token)
    assert list(spans) == sentinels[: len(spans)]
    text, noise = [], []
    for token in inputs:
        part = spans.get(token, [token])
        text += part
        noise += [token in spans] * len(part)
    return (text, noise) if spans else (text + tail, noise + [True] * len(tail))
