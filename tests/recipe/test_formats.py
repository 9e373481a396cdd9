"""Slips that YAML invites in a format."""

import pytest

import tokenloom as tl

MAKERS = [lambda text: tl.Source("a", text=text), lambda text: tl.Completion(prompt=text)]


@pytest.mark.parametrize("make", MAKERS)
def test_a_line_break_in_single_quotes_is_warned_of(make, recwarn):
    for meant in ("{title}\n\n{body}", r"\nabla {body}", "Split at \\n:\n{body}"):
        make(meant)
    assert not recwarn
    with pytest.warns(UserWarning, match="use double quotes"):
        make(r"{title}\n\n{body}")


@pytest.mark.parametrize("make", MAKERS)
def test_a_format_without_quotes_is_explained(make):
    with pytest.raises(tl.RecipeError, match="put quotes around it"):
        make({"title": None})
