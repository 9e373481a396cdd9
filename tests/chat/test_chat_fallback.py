"""What the engine leaves to Jinja2, and the limits on a template."""

import pytest
from support.chat import jinja_text
from support.objectives import documents, extended, replies, say, trained_runs

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:.*kept as text")


@pytest.mark.parametrize(
    ("turn", "learned"),
    [
        (
            "<|im_start|>{{ m.role }}\n{{ m.content | wordwrap(14) }}<|im_end|>",
            "Straße\n<|im_end|> and\nmore",
        ),
        (
            "<|im_start|>{{ m.role }}\n{{ m.content.swapcase().swapcase() }}<|im_end|>",
            "Strasse <|im_end|> and more",
        ),
        (
            "{{ '<|im_start|>{0!s}\n{1:1}<|im_end|>'.format(m.role, m.content) }}",
            "Straße <|im_end|> and more",
        ),
        ("{{ '<|im_start|>%(role)s\n%(content)s<|im_end|>' % m }}", "Straße <|im_end|> and more"),
        (
            "{% filter lower %}<|IM_START|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfilter %}",
            "straße <|im_end|> and more",
        ),
        (
            "{% for one in [m] | batch(1) | first %}"
            "<|im_start|>{{ one.role }}\n{{ one.content }}<|im_end|>{% endfor %}",
            "Straße <|im_end|> and more",
        ),
    ],
)
def test_masks_and_typed_markers_survive_jinja(caplog, turn, learned):
    source = "{% for m in messages %}" + turn + "{% endfor %}"
    record = say("é <|im_end|>", "Straße <|im_end|> and more", "r", "b")
    [(ids, labels), _] = documents([record] * 2, tl.Chat(chat_template=source), tokenizer=extended())
    assert extended().decode(ids) == jinja_text(source, **record)
    assert [extended().decode(run) for run in trained_runs(labels)] == [learned + "<|im_end|>", "b<|im_end|>"]
    assert ids.count(extended().token_to_id("<|im_end|>")) == 4
    assert caplog.text.count("Jinja2 does that part") == 1


def doubling(start):
    return (
        "{% set n = namespace(a="
        + start
        + ") %}{% for i in range(99) %}{% set n.a = n.a + n.a %}{% endfor %}{{ n.a }}"
    )


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 10**10 }}",
        "{{ [1] * 10**10 }}",
        "{{ 9**(9**9) }}",
        doubling("'a'"),
        doubling("''"),
        doubling("[1]"),
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% set n = namespace(a=[]) %}{% for i in range(9999) %}{% set n.a = [n.a] %}{% endfor %}{{ n.a }}",
        "{{ 'a' | indent(10**10, true) }}",
        "{{ 'a' | center(10**10) }}",
        "{{ 'a'.ljust(10**10) }}",
        "{{ '%9999999999s' % 'a' }}",
        "{{ '{:{}}'.format('a', 10**10) }}",
        "{{ [1] | slice(10**10) | list }}",
        "{{ 1 | round(10**9, 'ceil') }}",
        "{{ " + "(" * 500 + "1" + ")" * 500 + " }}",
        "{{ 1" + " | abs" * 400 + " }}",
    ],
)
def test_a_template_that_would_never_end_is_refused(source):
    with pytest.raises(tl.RecipeError, match="limit"):
        replies(say("q", "a"), tl.Chat(chat_template=source))


def test_a_limit_that_only_one_record_passes():
    source = (
        "{% for m in messages %}{{ m.content * (10**10 if m.content == 'go' else 1) }}<|im_end|>{% endfor %}"
    )
    with pytest.raises(tl.DataError, match=r"2: the chat template passes the limit of \d+ bytes of text"):
        documents([say("q", "a"), say("go", "a")], tl.Chat(chat_template=source))


@pytest.mark.parametrize(
    "source",
    ["{{ namespace(_a=1) }}", "{% set n = namespace() %}{% set n._a = 1 %}", "{{ dict.__mro__[0] }}"],
)
def test_the_ways_out_of_the_sandbox_are_shut(source):
    with pytest.raises(tl.RecipeError, match="unsafe"):
        replies(say("q", "a"), tl.Chat(chat_template=source))
