"""The errors that a user can act on. Each message is one line that names the cause."""


class FirstwordError(Exception):
    """Base of every error that Firstword raises on purpose."""


class InvalidRequestError(FirstwordError):
    """The caller asked for something that cannot be done. `param` names the field at fault."""

    def __init__(self, message: str, *, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


class ModelError(FirstwordError):
    """A model, voice or library file is missing or damaged, or cannot be downloaded."""
