"""The shared options of rig/options.py, as click's."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from rig.options import Option

Command = TypeVar("Command", bound=Callable[..., Any])

_SECONDS = {"m": 60, "min": 60, "h": 3600, "d": 86_400}

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
raw = click.option("--raw", is_flag=True, help="Print the bytes themselves.")


class Shared(click.Option):
    """A row of rig/options.py. A command's own option may have the name of one."""


def shared(*options: Option) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = click.option(
                f"--{option.name}",
                cls=Shared,
                metavar=option.metavar,
                multiple=option.many,
                is_flag=not option.metavar,
                help=option.help,
            )(command)
        return command

    return decorate


class Time(click.ParamType):  # type: ignore[type-arg]
    """Seconds, from `90`, `90s`, `2m`, `8h` or `3d`."""

    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?(s|m|min|h|d|)", str(value).strip(), re.ASCII)
        if not match or not float(match[1]):
            self.fail(f"{value!r} is not a time such as 90s, 2m or 8h", param, ctx)
        return float(match[1]) * _SECONDS.get(match[2], 1)
