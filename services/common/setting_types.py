"""The kinds of value that settings hold, each parsed from the text of a flag or a variable."""

import math
import re
from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, SecretStr

from .conditions import Condition, parse_conditions

_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(value: object) -> float:
    """Seconds, from a number or from text such as `90s`."""
    match = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?) *([a-z]*)", str(value).strip())
    if not match or match[2] not in _SECONDS or not 0 < float(match[1]) < math.inf:
        raise ValueError(f"{value!r} is not a length of time above zero, such as 250ms, 90s, 5m, 2h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def _parse_half_life(value: object) -> object:
    return value if value in ("auto", "never") else parse_duration(value)


def _parse_names(value: object) -> object:
    if not isinstance(value, str):
        return value
    names = [name.strip() for name in value.split(",")]
    if not all(names):
        raise ValueError(f"{value!r} has an empty name")
    return names


def _check_kafka_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", name):
        raise ValueError(f"{name!r} must be up to 200 letters, digits, dots, dashes and underscores")
    return name


def _check_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token is ASCII without spaces, such as `openssl rand -hex 24` prints")
    return token


def _check_origins(origins: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"https?://[\w.:\[\]-]+/?", origin) for origin in origins):
        raise ValueError("an origin is a scheme, a host and perhaps a port, such as https://app.example.com")
    return tuple(origin.lower().removesuffix("/") for origin in origins)


def _check_servers(servers: str) -> str:
    if "@" in servers:  # the servers are named in logs
        raise ValueError("give credentials as D3CAS_KAFKA_USERNAME and D3CAS_KAFKA_PASSWORD")
    if servers.lower().startswith(("http://", "https://")):
        raise ValueError("give the brokers as HOST:PORT, such as localhost:9092, and not as a web address")
    return servers


def _check_url(url: str) -> str:
    if "@" in url:  # it is named in logs
        raise ValueError(
            "give credentials as D3CAS_SCHEMA_REGISTRY_USERNAME and D3CAS_SCHEMA_REGISTRY_PASSWORD"
        )
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w./:~%-]*)?", url, re.ASCII):
        raise ValueError("give one address, such as https://registry.example.com:8081")
    return url


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(
            f"{pattern!r} is not a regular expression, such as 'sensors[.].*': {error}"
        ) from None
    return pattern


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


Duration = Annotated[float, BeforeValidator(parse_duration)]
HalfLife = Annotated[float | Literal["auto", "never"], BeforeValidator(_parse_half_life)]
Names = Annotated[tuple[str, ...], BeforeValidator(_parse_names)]
Conditions = Annotated[tuple[Condition, ...], BeforeValidator(parse_conditions)]
KafkaName = Annotated[str, AfterValidator(_check_kafka_name)]
KafkaServers = Annotated[str, AfterValidator(_check_servers)]
RegistryUrl = Annotated[str, AfterValidator(_check_url)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
Token = Annotated[SecretStr, AfterValidator(_check_token)]
Origins = Annotated[Names, AfterValidator(_check_origins)]
