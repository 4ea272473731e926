"""Every setting, defined once, in classes that a command combines by inheriting from them.

A new class gets a file of its own and is imported here, which also makes its keys known in a TOML file.
"""

from .base import NameSettings, Settings
from .kafka import ConsumerSettings, KafkaLogin, KafkaSettings, Topic
from .listening import HostSettings, HttpSettings, MonitorSettings
from .model import EngineSettings, ModelSettings
from .records import MemberSettings, RecordSettings
from .redis import RedisSettings
from .registry import RegistrySettings
from .services import ApiSettings, MasterSettings, UpSettings, WorkerSettings
from .webhook import WebhookSettings

__all__ = [
    "ApiSettings",
    "ConsumerSettings",
    "EngineSettings",
    "HostSettings",
    "HttpSettings",
    "KafkaLogin",
    "KafkaSettings",
    "MasterSettings",
    "MemberSettings",
    "ModelSettings",
    "MonitorSettings",
    "NameSettings",
    "RecordSettings",
    "RedisSettings",
    "RegistrySettings",
    "Settings",
    "Topic",
    "UpSettings",
    "WebhookSettings",
    "WorkerSettings",
]
