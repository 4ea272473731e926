"""Where events are posted."""

from typing import Annotated, get_args, get_type_hints

from pydantic import AfterValidator, Field, HttpUrl, SecretStr

from ..setting_types import Names
from .base import Settings


def _check_url(url: SecretStr) -> SecretStr:
    try:
        return SecretStr(str(HttpUrl(url.get_secret_value())))
    except ValueError:  # its text would echo the secret
        raise ValueError("give one address, such as https://example.com/hooks/d3cas") from None


def _check_kinds(kinds: tuple[str, ...]) -> tuple[str, ...]:
    from d3cas.results import Event

    known = get_args(get_type_hints(Event)["kind"])
    if not kinds or set(kinds) - set(known):
        raise ValueError(f"choose among {', '.join(known)}")
    return kinds


class WebhookSettings(Settings):
    webhook: Annotated[SecretStr, AfterValidator(_check_url)] | None = Field(
        None, description="POST events to this URL. It is a secret, so prefer D3CAS_WEBHOOK."
    )
    webhook_events: Annotated[Names, AfterValidator(_check_kinds)] | None = Field(
        None, description="The kinds to post, such as burst,birth,death. Default: burst,anomaly."
    )
