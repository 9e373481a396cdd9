"""The engine's rendering, against Jinja2 as transformers sets it up."""

import random

import pytest
from support.chat import (
    INDEX,
    engine_texts,
    jinja_text,
    language_samples,
    named_tokens,
    random_variables,
    source_of,
)

VALUES = {
    "s": " Ab'c\u00a0déf,x\n\ty ",
    "t": "one two  three",
    "n": -7,
    "f": 2.5,
    "l": [3, 1, 2, 1],
    "d": {"b": 1, "A": [None, True, 1e22, 1e-5, 'q"\\\x01\x7f\u200b😀'], "pop": 2},
    "ms": [
        {"role": "user", "n": 2, "f": {"x": "B"}},
        {"role": "assistant", "n": 1, "f": {"x": "a"}},
        {"role": "user", "n": 3},
    ],
}


@pytest.mark.parametrize(
    ("file", "needs_jinja"), [("expressions", False), ("statements", False), ("left_to_jinja", True)]
)
def test_the_language(file, needs_jinja):
    wrong = {}
    for source in language_samples(file):
        expected = ([jinja_text(source, **VALUES)], needs_jinja)
        if (found := engine_texts(source, [VALUES])) != expected:
            wrong[source] = (found, expected)
    assert not wrong


def check_real_templates(count):
    for name in INDEX:
        generator, source = random.Random(name), source_of(name)
        cases = [random_variables(generator) | named_tokens(name) for _ in range(count)]
        texts, needed_jinja = engine_texts(source, cases)
        for case, text in zip(cases, texts, strict=True):
            assert text == jinja_text(source, **case), (name, case)
        assert any(texts), name
        assert not needed_jinja, name


def test_real_templates_on_random_conversations(data):
    check_real_templates(40)


@pytest.mark.slow
def test_real_templates_on_many_random_conversations(data):
    check_real_templates(1000)
