"""What the client raises, besides InputError for points or settings that it cannot use."""

from d3cas.errors import D3CASError


class RequestError(D3CASError):
    """The API could not be reached, or refused. `status` is None if it gave no answer."""

    def __init__(self, message: str, status: int | None = None, in_doubt: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.in_doubt = in_doubt  # the request may have taken effect


class SendError(D3CASError):
    """A `send` stopped. The first `sent` rows arrived, the next `in_doubt` may have, and the rest did not."""

    def __init__(self, cause: str, sent: int, in_doubt: int) -> None:
        super().__init__(cause, sent, in_doubt)
        self.sent, self.in_doubt = sent, in_doubt

    def __str__(self) -> str:
        doubt = f", and the next {self.in_doubt:,} may have been" if self.in_doubt else ""
        return f"{self.args[0]} ({self.sent:,} rows were sent{doubt})"
