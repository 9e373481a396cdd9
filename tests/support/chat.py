"""Real chat templates on a small vocabulary, random conversations, and transformers' rendering of them."""

import datetime
import functools
import json

import tokenizers

import tokenloom as tl
from support.data import DATA, ROOT, SMALL_TOKENIZER
from tokenloom.chat import CompiledTemplate, Fallback

TEMPLATES = DATA / "chat_templates"
INDEX = json.loads((TEMPLATES / "index.json").read_text()) if TEMPLATES.is_dir() else {}
DATE = "2025-01-01"

_WORDS = [
    "tide",
    " ",
    "\n",
    "é",
    "川",
    "'",
    '"',
    "\\",
    "<",
    "&",
    "{x}",
    "\u00a0",
    "😀",
    "<think>",
    "</think>",
    "/no_think",
    "\t",
]


def language_samples(file):
    """Small templates, one a line, in which ↵ stands for a line feed."""
    lines = (ROOT / "tests/chat/language" / f"{file}.txt").read_text(encoding="utf-8").splitlines()
    return [line.replace("↵", "\n") for line in lines]


def source_of(name):
    return (TEMPLATES / INDEX[name]["file"]).read_text(encoding="utf-8")


def named_tokens(name):
    return {key: INDEX[name][key] for key in ("bos_token", "eos_token") if INDEX[name][key]}


def save_tokenizer(name, folder):
    """The small vocabulary with a model's markers and template."""
    backend = tokenizers.Tokenizer.from_file(str(SMALL_TOKENIZER / "tokenizer.json"))
    backend.add_special_tokens(INDEX[name]["special_tokens"])
    backend.add_tokens(
        [tokenizers.AddedToken(text, normalized=False) for text in INDEX[name]["added_tokens"]]
    )
    backend.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({**named_tokens(name), "chat_template": source_of(name)})
    )
    return tl.Tokenizer.load(folder)


@functools.cache
def _compiled_by_transformers(source):
    from transformers.utils.chat_template_utils import _compile_jinja_template

    return _compile_jinja_template(source)


def jinja_text(source, **variables):
    """What Jinja2 renders as transformers sets it up, or None if it fails."""
    day = datetime.datetime.fromisoformat(DATE)
    try:
        return _compiled_by_transformers(source).render(
            {"documents": None, **variables}, strftime_now=day.strftime
        )
    except Exception:
        return None


def engine_texts(source, each_variables):
    """What the engine renders for each, or None where it fails; and whether it needed Jinja2."""
    template, fallback, texts = CompiledTemplate(source, {}, DATE), Fallback(DATE), []
    with fallback.serving() as channel:
        for variables in each_variables:
            try:
                texts.append(template.render(channel, **variables))
            except tl.DataError:
                texts.append(None)
    return texts, fallback.was_used


def random_text(random):
    return "".join(random.choices(_WORDS, k=random.choice([0, 1, 3, 8])))


def random_value(random, depth=2):
    kind = random.randrange(4 if depth else 2)
    if kind == 0:
        return random_text(random)
    if kind == 1:
        return random.choice([None, True, False, 0, -7, 2**70, 0.5, 1e-7, 1e22, 100.0])
    items = [random_value(random, depth - 1) for _ in range(random.randrange(3))]
    return (
        items if kind == 2 else dict(zip(random.sample(["b", "A", "items", "type"], 3), items, strict=False))
    )


def random_schema(random, depth=2):
    kind = random.choice(["string", "integer", "boolean", "array", "object"][: 5 if depth else 3])
    schema = {"type": kind, "description": random_text(random)}
    if kind == "array":
        schema["items"] = random_schema(random, depth - 1)
    if kind == "object":
        schema |= {
            "properties": {"z": random_schema(random, depth - 1), "A": random_schema(random, 0)},
            "required": ["z"],
        }
    extras = [
        {},
        {},
        {"enum": ["a", "b"]},
        {"default": random_value(random, 1)},
        {"nullable": True},
        {"type": [kind, "null"]},
    ]
    return schema | random.choice(extras)


def random_variables(random):
    """A conversation with its tools and switches. Most are in an order that templates accept."""
    as_parts, as_json, has_tools = (random.random() < chance for chance in (0.25, 0.25, 0.6))

    def say(role, **keys):
        texts = [random_text(random) or "word" for _ in range(random.randint(1, 2))]
        content = [{"type": "text", "text": text} for text in texts] if as_parts else random_text(random)
        if role == "assistant" and random.random() < 0.3:
            keys |= dict.fromkeys(("reasoning_content", "thinking"), random_text(random))
        return {"role": role, "content": content, **keys}

    messages = [say("system")] * (random.random() < 0.4)
    for _ in range(random.randint(1, 3)):
        messages.append(say("user"))
        if has_tools and random.random() < 0.6:
            calls = []
            for number in range(random.randint(1, 2)):
                arguments = {"z": random_value(random), "A": random_value(random)}
                function = {"name": "look", "arguments": json.dumps(arguments) if as_json else arguments}
                calls.append({"id": f"call0000{number}", "type": "function", "function": function})
            messages.append(
                say("assistant", tool_calls=calls) | random.choice([{}, {"content": ""}, {"content": None}])
            )
            messages += [say("tool", tool_call_id=call["id"], name="look") for call in calls]
        messages.append(say("assistant"))
    if random.random() < 0.2:
        messages.insert(
            random.randrange(len(messages)), say(random.choice(["assistant", "system", "developer"]))
        )
    parameters = {
        "type": "object",
        "properties": {"z": random_schema(random), "A": random_schema(random)},
        "required": ["z"],
    }
    tool = {
        "type": "function",
        "function": {"name": "look", "description": random_text(random), "parameters": parameters},
    }
    return {
        "messages": messages[: len(messages) - (random.random() < 0.3)],
        "tools": [tool] * random.randint(1, 2) if has_tools else None,
        "add_generation_prompt": random.random() < 0.3,
        **random.choice(
            [
                {},
                {},
                {"enable_thinking": False},
                {"enable_thinking": True, "thinking": True},
                {"reasoning_effort": "high"},
            ]
        ),
    }
