"""What tokenloom 0.1.0 did, as `record.py` wrote it down. Later releases may only add to it.

A change that fails here needs a new version of the order or format beside the old one, never a new record.
"""

import ast
import functools
import gzip
import inspect
import json
import pkgutil
import shutil

import pytest
from compat import cases, inputs, observe
from compat.observe import Job

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:dp_size 3 does not divide", "ignore:each of the . ranks")

RUNS = cases.LOADERS | cases.RECORDS


@functools.cache
def released(name):
    return json.loads(gzip.decompress((inputs.RELEASE / f"{name}.json.gz").read_bytes()))


@pytest.fixture(scope="module", autouse=True)
def _among_the_inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    inputs.write_all(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield
    shutil.rmtree(folder / "large")


def assert_holds(found, expected, where=""):
    """Mappings may have gained keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where}/{key} is gone"
            assert_holds(found[key], value, f"{where}/{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected), where


@pytest.mark.parametrize("name", RUNS)
def test_rows_states_and_counts(name):
    recipe, pinned = RUNS[name], released("runs")[name]
    # A new run with lanes over text may take a later version of the order. A state keeps its own.
    keeps_its_order = "lanes" not in recipe or name == "lanes of stores"
    rows, seen = observe.run_to_end(Job(recipe, state=None if keeps_its_order else pinned["start"]))
    assert_holds(seen, pinned["whole"])

    for stop in pinned["stops"]:
        job = Job(recipe, state=stop["state"])
        assert_holds(job.stats(), stop["stats"])
        assert_holds(observe.run_to_end(job)[1], stop["rest"])

    # A state that is saved after loading a released one goes on in the same order.
    job = Job(recipe, ranks=3, batch_size=1, state=pinned["stops"][0]["state"])
    first = job.row
    rest = job.take(2) + Job(recipe, state=job.state()).take()
    assert len(rest) > 6
    assert rest[: len(rows) - first] == rows[first:][: len(rest)]
    assert len(rest) == len(rows) - first or recipe.get("drop_last")


@pytest.mark.parametrize("name", cases.CHANGES)
def test_changes_of_recipe(name):
    for recipe, pinned in zip(cases.CHANGES[name][1:], released("changes")[name], strict=True):
        job = Job(recipe, state=pinned["before"], allow_changes=True)
        rows, seen = observe.run_to_end(job)
        assert_holds(seen, pinned["rest"])
        assert Job(recipe, state=pinned["after"]).take() == rows[9 * 2 * 4 :] != []


@pytest.mark.parametrize("command", cases.COMMANDS)
def test_what_a_command_writes(command, tmp_path):
    seen, pinned = observe.command_output(command, tmp_path / "out"), released("outputs")["commands"][command]
    assert seen["files"] == pinned["files"] != {}
    assert_holds(seen["summary"], pinned["summary"])


def test_the_kept_store_opens_whole():
    assert observe.store_contents("store") == released("outputs")["kept store"]


@pytest.mark.parametrize("name", released("surface")["names"])
def test_a_public_name_takes_the_same_arguments(name):
    value, old = pkgutil.resolve_name(name), released("surface")["names"][name]
    if old is None:
        return
    new = observe.parameters(value)
    kinds = [kind for kind, _ in new.values()]
    for place, (parameter, (kind, default)) in enumerate(old.items()):
        if kind.startswith("VAR_"):
            assert kind in kinds or parameter == "unknown"  # Which only made a better error.
        elif kind == "POSITIONAL_ONLY":
            assert kinds[place].startswith("POSITIONAL")
            assert default in (None, list(new.values())[place][1])
        elif kind == "KEYWORD_ONLY" and parameter not in new:
            assert value is tl.Loader and "VAR_KEYWORD" in kinds  # The next test tries these.
        else:
            assert new[parameter][0] in (kind, "POSITIONAL_OR_KEYWORD"), parameter
            assert default in (None, new[parameter][1]), parameter
            assert kind == "KEYWORD_ONLY" or list(new)[place] == parameter
    required = [p for p, (kind, default) in new.items() if default is None and not kind.startswith("VAR_")]
    assert len(required) <= sum(d is None and not kind.startswith("VAR_") for kind, d in old.values())


def test_the_released_defaults_change_nothing_when_they_are_spelled_out():
    old = released("surface")["names"]["tokenloom.Loader"]
    defaults = {key: ast.literal_eval(default) for key, (_, default) in old.items() if default}
    recipe = {"sources": ["a", "b"], "tokenizer": "tokenizer", "seq_len": 32}
    spelled, plain = (
        [{key: array.tolist() for key, array in batch.items()} for batch in tl.Loader(**keys)]
        for keys in (defaults | recipe, recipe)
    )
    assert spelled == plain != []


def test_errors_keep_their_base():
    for error in (tl.DataError, tl.RecipeError, tl.StateError):
        assert inspect.isclass(error) and issubclass(error, tl.TokenloomError)


@pytest.mark.parametrize("command", released("surface")["commands"])
def test_a_command_keeps_its_flags_and_their_choices(command):
    new = observe.flags(command)
    for flag, choices in released("surface")["commands"][command].items():
        assert set(choices) <= set(new[flag]), flag
