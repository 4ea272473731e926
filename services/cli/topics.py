"""`d3cas topics`: what to ask of those who run Kafka."""

import json
from typing import Any, get_args

from pydantic import Field

from ..common.settings import ConsumerSettings, KafkaLogin, Topic
from .options import AsJson, with_settings

_ONLY_WRITTEN = ("clusters", "events", "rejected", "assignments")
_UNUSED = {"kafka", "start", *(name for name in KafkaLogin.model_fields if name.startswith("kafka_"))}


class TopicsSettings(ConsumerSettings):
    """`d3cas topics`"""

    alert_rate: float | None = Field(
        None, description="As given to the workers, which then read one more topic."
    )


@with_settings(TopicsSettings, hide=_UNUSED)
def topics(settings: TopicsSettings, as_json: AsJson = False) -> None:
    """Print the topics and ACLs that a deployment needs.

    It does not connect to Kafka. Give it the names that you give the services.

    \b
    Example:
      d3cas topics --name team.clusters --topics sensors
    """
    needs = kafka_needs(settings)
    print(json.dumps(needs, indent=2) if as_json else _as_text(needs))


def kafka_needs(settings: ConsumerSettings) -> dict[str, Any]:
    from ..common.kafka import topic_plan

    alerts = getattr(settings, "alert_rate", None)  # `check` passes a service's settings
    wanted = {"assignments": settings.assignments, "regions": settings.assignments or alerts}
    kinds = [kind for kind in get_args(Topic) if wanted.get(kind, True)]
    plans = [topic_plan(settings, kind) for kind in kinds]
    ours = [plan.name for plan in plans]
    read = [*settings.input_topics, *(settings.topic(kind) for kind in kinds if kind not in _ONLY_WRITTEN)]
    acls = [
        _acl("topic", name, ["read"] * (name in read) + ["write"] * (name in ours))
        for name in dict.fromkeys([*settings.input_topics, *ours])
    ]
    acls.append(_acl("group", settings.worker_group, ["read"]))
    acls.append(_acl("transactional_id", settings.transactional_prefix, ["write"], "prefixed"))
    acls.append(_acl("transactional_id", settings.master_id, ["write"]))
    if settings.topic_pattern:  # Kafka's ACLs know no such pattern: whoever grants them must translate it
        acls.append(_acl("topic", settings.topic_pattern, ["read"], "matching"))
    return {"topics": [plan._asdict() for plan in plans], "acls": acls}


def _acl(resource: str, name: str, operations: list[str], pattern: str = "literal") -> dict[str, Any]:
    return {"resource": resource, "name": name, "pattern": pattern, "operations": operations}


def _as_text(needs: dict[str, Any]) -> str:
    plans = [
        [one["name"], f"partitions={one['partitions']}", " ".join(map("=".join, one["config"].items()))]
        for one in needs["topics"]
    ]
    acls = [
        [one["resource"], one["pattern"], one["name"], ", ".join(one["operations"])] for one in needs["acls"]
    ]
    return (
        f"Topics to create, with your usual replication:\n{_table(plans)}\n\n"
        f"ACLs to allow (read and write imply describe):\n{_table(acls)}"
    )


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
