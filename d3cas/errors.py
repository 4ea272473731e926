"""The errors that d3cas raises on purpose. Their messages are written for users."""


class D3CASError(Exception):
    """Base of every error below."""


class InputError(D3CASError, ValueError):
    """A setting or some data cannot be used."""


class StateError(D3CASError):
    """Stored state is damaged, too new, or was made with other settings."""
