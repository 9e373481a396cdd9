"""The language of `where`, against a model of it that walks Python's own syntax tree."""

import ast
import contextlib
import json
import operator
import random

import pytest
from support.loaders import make_loader

import tokenloom as tl

ORDERS = {ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le}
ORDERS |= {ast.Gt: operator.gt, ast.GtE: operator.ge}
NUMBERS = [0, 3, -1, 2.5, 3.0, 1e-3, 2**53, 2**53 + 1, float(2**53), 2**63 - 1, 1e19]
STRINGS = ["", "en", "e", "de", "3", "é川", 'a"b\\', "it's\n", "😀", "\uffff"]
POOLS = {"n": NUMBERS, "m.k": NUMBERS, "s": STRINGS, "m.é": STRINGS, "flag": [True, False]}
POOLS["tags"] = [[], ["en"], ["de", None, "é川"], {"en": 1, "x": [2]}]


class Mismatch(Exception):
    pass


def kind(value):
    return float if type(value) is int else type(value)


def value_of(node, record):
    if isinstance(node, ast.Call):
        value = value_of(node.args[0], record)
        if kind(value) in (float, bool):
            raise Mismatch
        return None if value is None else len(value)
    if not isinstance(node, ast.Name | ast.Attribute):
        return ast.literal_eval(node)
    for key in ast.unparse(node).split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return None if record != record else record


def compared(order, left, right):
    if left is None or right is None:
        return False
    if kind(left) != kind(right) or isinstance(left, list | dict):
        raise Mismatch
    return order(left, right)


def link(sign, left, right):
    if isinstance(sign, ast.Is | ast.IsNot):
        return (left is None) == isinstance(sign, ast.Is)
    if type(sign) in ORDERS:
        return compared(ORDERS[type(sign)], left, right)
    if left is None or right is None:
        return False
    if isinstance(right, list | dict | tuple):
        return any(compared(operator.eq, left, item) for item in right) == isinstance(sign, ast.In)
    if kind(left) is not str:
        raise Mismatch
    return compared(operator.contains, right, left) == isinstance(sign, ast.In)


def holds(node, record):
    if isinstance(node, ast.BoolOp):
        return (all if isinstance(node.op, ast.And) else any)(holds(child, record) for child in node.values)
    if isinstance(node, ast.UnaryOp):
        return not holds(node.operand, record)
    if not isinstance(node, ast.Compare):
        return compared(operator.eq, value_of(node, record), True)
    links = zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
    return all(link(sign, value_of(a, record), value_of(b, record)) for sign, a, b in links)


def make_record(rng, number):
    record = {"text": "x", "id": number, "m": {}}
    for name, pool in POOLS.items():
        odd = rng.choice([None, float("nan"), "absent", *rng.choice(list(POOLS.values()))])
        if (value := odd if number and rng.random() < 0.2 else rng.choice(pool)) != "absent":
            (record["m"] if "." in name else record)[name.rpartition(".")[2]] = value
    return record


def make_condition(rng, depth=0):
    if depth < 3 and rng.random() < 0.55:
        form = rng.choice(["{} and {}", "{} or {}", "not {}", "({})", "not ({} or {})"])
        return form.format(make_condition(rng, depth + 1), make_condition(rng, depth + 1))
    name = rng.choice(["n", "m.k", "s", "m.é", "len(s)", "len(tags)"])
    pool = POOLS.get(name, [0, 1, 2])
    signs = [rng.choice(["==", "!=", "<", "<=", ">", ">="]) for _ in range(2)]
    literals = [repr(rng.choice(pool)) for _ in range(2)]
    within = rng.choice(["in", "not in"])
    return rng.choice(
        [
            f"{name} {signs[0]} {literals[0]}",
            f"{literals[0]}{signs[0]}{name}{signs[1]}{literals[1]}",
            f"{name} {signs[0]} {rng.choice(['n', 's', 'flag'])}",
            f"{name} {within} {tuple(rng.sample(pool, rng.randrange(4)))}",
            f"{rng.choice(STRINGS)!r} {within} {rng.choice(['s', 'tags'])}",
            f"{name} is {rng.choice(['', 'not '])}None",
            rng.choice(["flag", "flag == False", "flag != True"]),
        ]
    )


def kept(records, where, **keys):
    with contextlib.closing(tl.records([{"path": records, "where": where}], shuffle=False, **keys)) as found:
        return [record["id"] for record in found], found.stats()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_the_model(seed):
    rng = random.Random(seed)
    records = [make_record(rng, number) for number in range(60)]
    totals = {True: 0, False: 0, None: 0}
    for _ in range(50):
        where = make_condition(rng)
        tree, expected = ast.parse(where, mode="eval").body, {True: [], False: [], None: []}
        for record in records:
            verdict = None
            with contextlib.suppress(Mismatch):
                verdict = holds(tree, record)
            expected[verdict].append(record["id"])
            totals[verdict] += 1
        found, stats = kept(records, where, on_error="skip")
        assert found == expected[True], where
        assert (stats["filtered"], stats["skipped"]) == (len(expected[False]), len(expected[None])), where
    assert min(totals.values()) > 100


@pytest.mark.parametrize(
    "where, expected",
    [
        ("`my score` >= 1_000.5 or `in` == true", [1, 2]),
        ('lang in ("en")', [0]),
        ("lang in ['en', 'den',]\n and not lang in {'den'}", [0]),
        ("len > 1 and len ( lang ) == 3", [1]),
        ("lang != 'en'", [1]),
        ("not lang == 'en'", [1, 2]),
        ("lang is null", [2]),
        ("a.b == -.5e+1", [0, 1]),
    ],
)
def test_spellings(where, expected):
    records = [
        {"id": 0, "my score": 1000, "lang": "en", "len": 2, "a": {"b": -5}},
        {"id": 1, "my score": 1001, "lang": "den", "len": 2, "a.b": -5.0},
        {"id": 2, "in": True},
    ]
    assert kept(records, where)[0] == expected


@pytest.mark.parametrize(
    "where, message",
    [
        ("score = 3", 'character 7, "= 3": expected a comparison'),
        ("é川 >= 3 && ok", "character 9, .*`and`"),
        ("score >", "at its end: expected a field"),
        ("(score > 1", r"expected `\)`"),
        ("score == None", "`is None`"),
        ("score is 3", "compare with =="),
        ("lang == 'en", "no closing quote"),
        (r"lang == '\d'", "an escape other than"),
        ("lang in ('en', 3)", "only numbers, or only texts"),
        ("lang in (other,)", "only numbers, or only texts"),
        ("score > 3x", "not a number"),
        ("score + 1 > 3", "expected a comparison"),
        ("len(text)", "expected a comparison"),
        ("  ", "expected a field"),
        ("(" * 10**5, "more than 64 deep"),
        ("not " * 10**5, "more than 64 deep"),
        (" or ".join(f"f{n}" for n in range(300)), "more than 256 fields"),
        ("a or " * 2**18, "limit of 1 MiB"),
        ("a == '\ud800'", "not valid UTF-8"),
        (3, "must be a string"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_fault_is_named_when_the_loader_is_built(where, message):
    with pytest.raises(tl.RecipeError, match=message):
        make_loader(sources=[{"path": [{"text": "a"}], "where": where}])


@pytest.mark.parametrize(
    "key, code",
    [
        ("where", "__import__('pathlib').Path('MARK').touch()"),
        ("where", "open('MARK', 'w') is None"),
        ("where", "len(open('MARK', 'w').name) > 0"),
        ("where", "text.__class__.__base__.__subclasses__() is None"),
        ("where", "text.__class__ is not None"),
        ("where", "[open('MARK', 'w') for _ in (1,)]"),
        ("where", "(lambda: open('MARK', 'w'))()"),
        ("where", 'f\'{open("MARK", "w")}\' == text'),
        ("where", "9**9**9 > 1"),
        ("text", "{text.__class__}"),
        ("text", "{text.__class__.__init__.__globals__[os]}"),
        ("text", "{text[0]}"),
        ("text", "{text!r}"),
        ("text", "{text:>9999999999}"),
        ("text", "{0}"),
    ],
)
def test_no_recipe_runs_code(tmp_path, key, code):
    source = {"path": [{"text": "a"}], key: code.replace("MARK", str(tmp_path / "mark"))}
    with pytest.raises(tl.RecipeError):
        make_loader(sources=[source])
    assert not (tmp_path / "mark").exists()


def test_a_mismatch_names_the_line_the_field_and_its_value(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"id": 0, "score": s}) for s in (3, "3")))
    with pytest.raises(
        tl.DataError, match=r'a\.jsonl:2: .*a number with a string \("3", from the field "score"'
    ):
        kept(tmp_path / "a.jsonl", "2 < score")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "where, expected, bad",
    [
        ("a >= 3", [0, 1, 2], 1),
        ("a != 10", [1, 2, 6], 1),
        ("a in (10, 3)", [0, 2], 1),
        ("a == '10'", [0], 0),
        ("a is None", [3], 0),
        ("a > b", [0, 5], 0),
        ("ok", [0, 1], 1),
        ("ok == False", [2], 1),
    ],
)
def test_csv_text_is_parsed_against_numbers_and_booleans(tmp_path, where, expected, bad):
    rows = ["10,9,True", " +3.5 ,4,TRUE", "003,3,false", ",1,", "nan,1,", "high,1,yes", "-.5e1,,"]
    (tmp_path / "a.csv").write_text("id,a,b,ok\n" + "".join(f"{n},{row}\n" for n, row in enumerate(rows)))
    found, stats = kept(tmp_path / "a.csv", where, on_error="skip")
    assert (list(map(int, found)), stats["skipped"]) == (expected, bad)
