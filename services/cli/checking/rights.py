"""Asks Kafka and Redis what this user may do."""

from contextlib import closing
from typing import Any

import redis
from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, AdminClient  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from ...common.redis_client import describe_failure, make_redis
from ...common.redis_store import RedisStore
from ..onlooker import topic_fault
from ..topics import kafka_needs
from .findings import Findings
from .settings import CheckSettings

_SECONDS = 10


def check_pipeline_rights(settings: CheckSettings, admin: AdminClient, findings: Findings) -> None:
    """Those that `d3cas topics` lists, except on the user's own topics, which are sampled."""
    needs, before = kafka_needs(settings), findings.problems
    plans = {plan["name"]: plan for plan in needs["topics"]}
    wanted = {acl["name"]: acl["operations"] for acl in needs["acls"] if acl["resource"] == "topic"}
    asked = TopicCollection(list(plans))
    answers = admin.describe_topics(asked, include_authorized_operations=True, request_timeout=_SECONDS)
    for name, answer in answers.items():
        try:
            allowed = answer.result().authorized_operations
        except KafkaException as failure:
            fault = _why_unusable(admin, plans[name], failure.args[0])
        else:
            denied = [one for one in wanted[name] if allowed and AclOperation[one.upper()] not in allowed]
            fault = f"the right to {' and '.join(denied)} the topic {name}" if denied else None
        if fault:
            findings.problem(f"missing: {fault}")
    if fault := _group_fault(admin, settings.worker_group):
        findings.problem(f"missing: {fault}")
    if findings.problems == before:
        findings.ok(
            f"the group {settings.worker_group} and the topics of {settings.name} may be used or made"
        )
    else:
        findings.detail("`d3cas topics` prints the topics and ACLs to ask for")
    findings.note("rights on transactional ids were not tested, as that takes a write")


def _why_unusable(admin: AdminClient, plan: dict[str, Any], error: KafkaError) -> str | None:
    name = plan["name"]
    if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        return f"any right on the topic {name}"
    if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
        return topic_fault(name, error)
    topic = NewTopic(name, plan["partitions"], config=plan["config"])
    try:
        admin.create_topics([topic], validate_only=True, request_timeout=_SECONDS)[name].result()
    except KafkaException as failure:
        return f"the topic {name}, which could not be created ({failure.args[0].str()})"
    return None


def _group_fault(admin: AdminClient, group: str) -> str | None:
    asked = admin.describe_consumer_groups(
        [group], include_authorized_operations=True, request_timeout=_SECONDS
    )
    try:
        allowed = asked[group].result().authorized_operations
    except KafkaException as failure:
        error = failure.args[0]
        return None if error.code() == KafkaError.GROUP_ID_NOT_FOUND else f"the group {group} ({error.str()})"
    return f"the right to read the group {group}" if allowed and AclOperation.READ not in allowed else None


def check_redis(settings: CheckSettings, findings: Findings) -> None:
    with closing(RedisStore(settings)) as store, closing(make_redis(settings)) as client:
        try:
            client.hget(store.keys[1], "version")
            refusal = _try_writes(client, *store.keys, store.draft_key)
        except redis.RedisError as error:
            findings.problem(f"Redis at {store.address} {describe_failure(error)}")
            return
        findings.ok(
            f"Redis at {store.address} answers, and this user may read{'' if refusal else ' and write'}"
        )
        if refusal:
            findings.note(f"the right to write to Redis was not tested: {refusal}")
        store.warn_if_forgetful()


def _try_writes(client: redis.Redis, lease: str, model: str, draft: str) -> str | None:
    """Redis checks a command's rights as it joins a transaction, which is then thrown away.

    Says why not, if there is no right to a transaction, which the services do not need.
    """
    commands = [
        ("SET", lease, ""),
        ("PEXPIRE", lease, "1"),
        ("GET", lease),
        ("EXISTS", lease),
        ("DEL", lease),
        ("HMGET", model, "writes"),
        ("HGETALL", model),
        ("HSET", model, "writes", "0"),
        ("HDEL", model, "writes"),  # a script that is refused half-way is not rolled back
        ("COPY", model, draft),
        ("UNLINK", draft),
        ("RENAME", draft, model),
        ("EVAL", "return 1", "2", lease, model),
    ]
    # A bare connection never reconnects by itself, which would run a command outside the transaction.
    connection: Any = client.connection_pool.get_connection()
    try:
        try:
            connection.send_command("MULTI")
            connection.read_response()
        except redis.ResponseError as refusal:
            return str(refusal)
        for command in commands:
            connection.send_command(*command, check_health=False)
            connection.read_response()
    finally:
        connection.disconnect()
    return None
