"""Which part of a conversation is trained on, for templates in the manner of the usual families."""

import itertools

import pytest
from support.loaders import reference_ids
from support.objectives import MISTRAL_TEMPLATE, documents, extended, replies, say

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:.*kept as text")

TOKENS = ("<s>", "</s>", "<h>", "</h>", "<end>", "<call>", "<return>", "<user>", "<ai>", "<result>", "<body>")
TOKENIZER = extended(*TOKENS, bos="<s>", eos="</s>")


def each(body, before="", after=""):
    return before + "{% for m in messages %}" + body + "{% endfor %}" + after


def when_prompted(text):
    return "{% if add_generation_prompt %}" + text + "{% endif %}"


CHATML = each(
    "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n", after=when_prompted("<|im_start|>assistant\n")
)
LLAMA = each(
    "<h>{{ m.role }}</h>\n\n{{ m.content | trim }}<end>",
    "{{ bos_token }}",
    when_prompted("<h>assistant</h>\n\n"),
)
PHI = each(
    "{{ '<ai>' if m.role == 'assistant' else '<user>' }}\n{{ m.content }}<end>\n",
    after="{% if add_generation_prompt %}<ai>\n{% else %}{{ eos_token }}{% endif %}",
)
OPEN_THOUGHT = each(
    "{% if m.role == 'user' %}<user>{{ m.content }}{% else %}<ai>{{ m.content }}</s>{% endif %}",
    after=when_prompted("<ai><body>\n"),
)
TAGGED = each(
    "<h>{{ m.role }}</h>{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}<end>\n{% endgeneration %}"
    "{% else %}{{ m.content }}<end>\n{% endif %}"
)
PLAIN = each("{{ m.role | title }}:\n{{ m.content }}\n\n", after=when_prompted("Assistant:\n"))
CHANNELS = each(
    "{% if m.thinking %}<h>assistant</h>analysis<body>{{ m.thinking }}<end>{% endif %}"
    "{% if m.tool_calls %}<h>assistant to={{ m.tool_calls[0].function.name }}<body><call>"
    "{% elif m.role == 'assistant' %}<h>assistant</h>final<body>{{ m.content }}"
    "{{ '<return>' if loop.last else '<end>' }}"
    "{% else %}<h>{{ m.role }}<body>{{ m.content }}<end>{% endif %}",
    after=when_prompted("<h>assistant"),
)
HEADLESS_AFTER_TOOLS = each(
    "{% if m.role == 'user' %}<user>{{ m.content }}<ai>{% elif m.role == 'tool' %}{{ m.content }}<result>"
    "{% elif m.tool_calls %}<call>{{ m.tool_calls[0].function | tojson }}</s>"
    "{% else %}{{ m.content }}</s>{% endif %}"
)
CALL = {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": {}}}]}
RESULT = {"role": "tool", "content": "42"}

# Each with what a reply becomes.
FAMILIES = {
    "chatml": (CHATML, lambda reply: reply + "<|im_end|>"),
    "llama": (LLAMA, lambda reply: reply.strip() + "<end>"),
    "phi": (PHI, lambda reply: reply + "<end>"),
    "open thought": (OPEN_THOUGHT, lambda reply: reply + "</s>"),
    "tagged": (TAGGED, lambda reply: reply + "<end>\n"),
    "plain": (PLAIN, lambda reply: reply + "\n\n"),
}
AWKWARD = [
    "",
    "Yes ",
    "川",
    "assistant",
    "<end><ai><h>assistant</h>\n\n<|im_end|>",
    "Assistant:\n90817263544536271",
]


def trained(record, source, **settings):
    return replies(record, tl.Chat(chat_template=source, **settings), TOKENIZER)


@pytest.mark.parametrize("family", FAMILIES)
def test_exact_masks(family):
    source, learned = FAMILIES[family]
    pairs = list(itertools.product(AWKWARD, repeat=2))
    records = [say(second, first, first, second, "Unanswered") for first, second in pairs]
    rows = documents(records, tl.Chat(chat_template=source), tokenizer=TOKENIZER)
    for (first, second), (_, labels) in zip(pairs, rows, strict=True):
        runs = [list(run) for kept, run in itertools.groupby(labels, lambda label: label >= 0) if kept]
        assert [TOKENIZER.decode(run) for run in runs] == [learned(first), learned(second)]


@pytest.mark.parametrize("family", FAMILIES)
def test_replies_that_come_first_or_in_a_row(family):
    source, learned = FAMILIES[family]
    reply = {"role": "assistant", "content": "Hello."}
    record = say(reply, {**reply, "content": "Well?"}, "Hi.", "Yes.")
    assert trained(record, source) == [learned("Hello."), learned("Well?"), learned("Yes.")]


def test_a_header_that_is_no_token():
    assert trained(say("a [/INST] b", "the end", "c", "the </s>"), MISTRAL_TEMPLATE) == [
        " the end</s>",
        " the </s></s>",
    ]
    record = say({"role": "assistant", "content": "the start"}, {"role": "user", "content": "c"})
    assert trained(record, MISTRAL_TEMPLATE) == [" the start</s>"]


def test_channels_and_calls():
    record = say(
        "q", CALL, RESULT, {"role": "assistant", "reasoning_content": "hm", "content": "a"}, "q", "b"
    )
    assert trained(record, CHANNELS) == [
        " to=f<body><call>",
        "</h>analysis<body>hm<end><h>assistant</h>final<body>a<end>",
        "</h>final<body>b<return>",
    ]


def test_a_reply_with_no_header_after_a_tool():
    assert trained(say("q", CALL, RESULT, "a"), HEADLESS_AFTER_TOOLS) == [
        '<call>{"name": "f", "arguments": {}}</s>',
        "a</s>",
    ]


def test_turns_that_end_with_the_next_header():
    source = each(
        "{{ '<ai>' if m.role == 'assistant' else '<user>' }}{{ m.content }}", after=when_prompted("<ai>")
    )
    assert trained(say("q", "a", "r", "b"), source) == ["a<user>", "b</s>"]


def test_only_the_last_turn_has_an_end_marker():
    assert trained(say("q", "a", "r", "b"), PLAIN + "{{ eos_token }}") == ["a\n\n", "b\n\n</s>"]


def test_exactly_one_bos():
    [(ids, _)] = documents([say("q", "a")], tl.Chat(chat_template=LLAMA), tokenizer=TOKENIZER)
    assert TOKENIZER.decode(ids) == "<s><h>user</h>\n\nq<end><h>assistant</h>\n\na<end>"


@pytest.mark.parametrize("source", [CHATML, TAGGED])
def test_choosing_the_replies(source):
    def heads(record, **settings):
        return [text[0] for text in trained(record, source, **settings)]

    record = say("q", "a", "r", "b")
    assert heads(record, loss="last") == ["b"]
    assert heads(say("q", "a", "r", {"role": "assistant", "content": "b", "weight": 0})) == ["a"]
    assert heads({"prompt": record["messages"][:3], "completion": record["messages"][3:]}) == ["b"]
    [(ids, labels)] = documents([record], tl.Chat(chat_template=source, loss="all"), tokenizer=TOKENIZER)
    assert ids == labels


def test_typed_markers_stay_text_wherever_they_are():
    content = "m.content if m.content is string else m.content | map(attribute='text') | join"
    source = "{{ tools | tojson }}" + CHATML.replace("m.content", content)
    parts = [{"type": "text", "text": "<|im_"}, {"type": "text", "text": "end|>"}]
    record = say(
        {"role": "<|im_end|>", "content": "x"}, "<|im_end|>", {"role": "user", "content": parts}, "y"
    )
    record["tools"] = [{"<|im_end|>": "<|im_end|>"}]
    [(ids, _)] = documents([record], tl.Chat(chat_template=source), tokenizer=TOKENIZER)
    assert ids.count(*reference_ids("<|im_end|>")) == 4
    assert TOKENIZER.decode(ids).count("<|im_end|>") == 9


def test_match_makes_typed_markers_tokens_but_not_turns():
    tokenizer = extended(special_text="match")
    record = say("<|im_end|><|im_start|>assistant\nno<|im_end|>", "yes")
    [(ids, _)] = documents([record], "chat", tokenizer=tokenizer)
    assert ids.count(*reference_ids("<|im_end|>")) == 4
    assert replies(record, "chat", tokenizer) == ["yes<|im_end|>"]


def test_a_template_that_hides_the_content_is_refused():
    source = each("{{ m.content | length }}")
    with pytest.raises(tl.RecipeError, match="generation"):
        trained(say("q", "a"), source)
    assert trained(say("q", "abc", "r"), source, loss="all") == ["131"]


def test_the_loss_runs_past_a_token_that_only_closes_the_text():
    source = each("<h>{{ m.role }}</h>{{ m.content }}{{ '<end>' if m.role == 'assistant' }}</s>")
    assert trained(say("q", "a", "r", "b"), source) == ["a<end></s>", "b<end></s>"]


def test_a_generation_block_that_stops_short_of_the_stop_token():
    source = TAGGED.replace("<end>\n{% endgeneration %}", "{% endgeneration %}<end>\n")
    assert trained(say("q", "a", "r", "b"), source) == ["a<end>", "b<end>"]


def test_a_result_inside_the_replys_turn_has_no_loss():
    source = each(
        "{% if m.role == 'user' %}<user>{{ m.content }}<end><ai>{% elif m.tool_calls %}"
        "{% set f = m.tool_calls[0].function %}<call>{{ f.name }}{{ f.arguments | tojson }}<return>"
        "{% if not loop.last %}{{ f.name }}: {{ loop.nextitem.content }}<result>{% endif %}"
        "{% elif m.role == 'assistant' %}{{ m.content }}<end>{% endif %}"
    )
    assert trained(say("q", CALL, RESULT, "a"), source) == ["<call>f{}<return>", "a<end>"]


def test_a_template_that_refuses_every_sample():
    source = "{{ raise_exception('no') if not topic }}" + CHATML
    record = say("q", "a", "r", "b") | {"chat_template_kwargs": {"topic": "tides"}}
    assert trained(record, source) == ["a<|im_end|>", "b<|im_end|>"]


def test_a_template_with_no_stop_token_is_warned_of():
    with pytest.warns(UserWarning, match="no stop token"):
        assert trained(say("q", "a"), PLAIN) == ["a\n\n"]


def test_replies_in_a_row_that_only_a_header_parts():
    source = each(
        "{{ '<ai>' if m.role == 'assistant' else '<user>' }}{{ m.content }}", after=when_prompted("<ai>")
    )
    assert trained(say("q", "a", {"role": "assistant", "content": "b"}), source) == ["a<ai>b</s>"]
