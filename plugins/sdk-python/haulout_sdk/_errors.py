"""The exceptions that a plugin raises on purpose."""


class Error(Exception):
    """The answer cannot be known. Any other exception means the same, and is shown as a bug."""


class SettingsError(Error):
    """A setting is wrong. `path` is the keys and list indexes that lead to it."""

    def __init__(self, path: list[str], message: str) -> None:
        super().__init__(message)
        self.path = path
