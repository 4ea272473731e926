"""The page of settings: each one once, from the commands' flags and the classes that define them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from d3cas_services.cli.files.settings import FileSettings
from d3cas_services.common import settings as classes

from .commands import COMMANDS, settings_of, spelling
from .markdown import page, prose, table

# A setting stands in the first section whose class has it.
_SECTIONS: dict[str, tuple[type[classes.Settings], ...]] = {
    "General": (classes.NameSettings,),
    "Records": (classes.MemberSettings,),
    "The model": (classes.EngineSettings,),
    "Listening": (classes.HttpSettings, classes.MonitorSettings),
    "Logging in to Kafka": (classes.KafkaLogin,),
    "Kafka": (classes.ConsumerSettings,),
    "Schema Registry": (classes.RegistrySettings,),
    "Redis": (classes.RedisSettings,),
    "The webhook": (classes.WebhookSettings,),
    "Reading a file": (FileSettings,),
}
_OTHERS = "For particular commands"
_INTRODUCTION = """\
Each setting is a flag, an environment variable, or a key in the TOML file that `--config` names, in that
order of precedence. The key is the flag without its dashes in front, as in `half-life = "5m"` or
`half_life = "5m"`. One file can serve every [command](commands.md), since each ignores the others' settings.

A `TIME` is a number of seconds, or has a unit: `250ms`, `90s`, `5m`, `2h`, `7d` or `1w`. A switch such as
`--assignments` is turned off by `--no-assignments`. `NAME` stands for the value of `--name`. A setting has
several rows if its meaning or default differs between commands."""


def settings_page() -> str:
    uses: dict[str, dict[str, Any]] = defaultdict(dict)  # for each setting, each command's flag
    for command_name, command in COMMANDS.items():
        for flag in command.params:
            if flag.name in settings_of(command).model_fields:
                uses[flag.name][command_name] = flag

    blocks = [_INTRODUCTION]
    header = ["flag and variable", "default", "meaning", "commands"]
    for title, kinds in [*_SECTIONS.items(), (_OTHERS, ())]:
        names = [name for kind in kinds for name in kind.model_fields] or list(uses)
        rows = [row for name in names if name in uses for row in _rows(name, uses.pop(name))]
        blocks += [f"## {title}", table(header, rows)]
    return page("Settings", blocks)


def _rows(name: str, flags: dict[str, Any]) -> Iterator[list[str]]:
    takers = defaultdict(list)  # of each wording
    for command, flag in flags.items():
        takers[flag.help].append(command)
    label = f"`{spelling(next(iter(flags.values())))}`<br>`D3CAS_{name.upper()}`"
    for wording, commands in sorted(takers.items(), key=lambda pair: -len(pair[1])):
        meaning, _, default = wording.partition("Default: ")
        listed = "all" if len(commands) == len(COMMANDS) else ", ".join(commands)
        yield [label, prose(default.removesuffix(".")), prose(meaning), listed]
        label = ""
