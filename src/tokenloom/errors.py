"""The exceptions that tokenloom raises."""


class TokenloomError(Exception):
    """Base of every error that tokenloom raises on purpose."""


class RecipeError(TokenloomError, ValueError):
    """The settings cannot work."""


class DataError(TokenloomError):
    """A file or record cannot be read or written."""


class StateError(TokenloomError):
    """A saved position does not belong to this recipe and data."""
