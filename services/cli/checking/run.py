"""The checks, in order."""

from confluent_kafka import Message

from ...common import kafka
from ...common.decoding.registry import RegistryUnavailableError
from ...common.input_ends import InputEnds
from ...common.lifecycle import configure_logging
from ..onlooker import why_unreadable
from ..up_settings import FollowSettings
from .fields import show_fields
from .findings import Findings
from .opening import schema_reader
from .rights import check_pipeline_rights, check_redis
from .sample import show_decoded, take_sample
from .settings import CheckSettings


def run_checks(settings: CheckSettings) -> bool:
    """Print the findings, and say whether nothing would stop the services."""
    configure_logging(settings.log_level)
    settings.parameters()
    if has_features := bool(settings.clusters or settings.count_by):
        settings.layout()  # wrong settings are refused before any wait
    findings, schemas, messages = Findings(), schema_reader(settings), []
    if missing := kafka.ensure_topics(settings):  # with no topic to ensure, it only connects
        findings.problem(f"missing: {missing}")
    else:
        findings.ok(f"Kafka at {settings.kafka} answers")
        messages = _sample(settings, findings)
    try:
        if schemas:
            if fault := schemas.probe():
                raise RegistryUnavailableError(fault)
            findings.ok(f"the Schema Registry at {settings.schema_registry} answers")
        if messages and not (has_features and show_decoded(settings, messages, findings)):
            show_fields(settings, messages, findings)
    except RegistryUnavailableError as error:
        findings.problem(f"missing: {error}")
    if settings.for_pipeline:
        if not missing:
            check_pipeline_rights(settings, kafka.make_admin(settings), findings)
        check_redis(settings, findings)
    else:
        findings.note("this covers `d3cas up`; with --redis it covers the worker, the master and the API too")
    return not findings.problems


def _sample(settings: CheckSettings, findings: Findings) -> list[Message]:
    # The user's topics alone: ours may not exist yet, and `up` needs no right on it.
    source = FollowSettings.model_construct(**dict(settings))
    if not source.follows:
        own = settings.topic("points")
        if kafka.topic_error(kafka.make_admin(settings), own):
            say = findings.note if settings.for_pipeline else findings.problem
            say(f"there is no topic {own} to sample: name your own with --topics")
            return []
        source = source.model_copy(update={"topics": (own,)})
    bounds = InputEnds(source)
    ends = bounds.fetch()
    held = None if ends is None else bounds.held(list(ends))
    topics = sorted({partition.topic for partition in held or ()})
    if held is None or not set(topics).issuperset(source.input_topics):
        findings.problem(f"missing: {why_unreadable(source)}")
    if ends is None or held is None:
        return []
    for topic in topics:
        sizes = [len(offsets) for partition, offsets in held.items() if partition.topic == topic]
        findings.ok(f"the topic {topic} holds {sum(sizes):,} offsets; partitions: {len(sizes)}")
    before = findings.problems
    committed = {
        partition: range(offsets.start, max(offsets.start, ends[partition]))
        for partition, offsets in held.items()
    }
    messages = take_sample(settings, committed, findings)
    if not messages and findings.problems == before:
        findings.note("this user may read, but there is no message to sample")
    return messages
