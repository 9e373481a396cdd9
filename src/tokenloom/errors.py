"""The exceptions that tokenloom raises."""


class TokenloomError(Exception):
    """Base of every error that tokenloom raises on purpose."""


class RecipeError(TokenloomError, ValueError):
    """The settings cannot work."""

    def __str__(self) -> str:
        """A message quotes the bad value, which may be huge. Its start and end name the cause and the fix."""
        text = super().__str__()
        return text if len(text) <= 2000 else f"{text[:500]} ... {text[-500:]}"


class DataError(TokenloomError):
    """A file or record cannot be read or written."""


class StateError(TokenloomError):
    """A saved position does not belong to this recipe and data."""
