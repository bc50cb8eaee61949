"""One `Settings` for command and plugin: options over TAGRIG_PORT over the settings file."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Any

from rig import options
from rig.board.link import BAUD
from rig.errors import UsageError
from rig.server import Fault, Policy
from rig.server.networks import NETWORKS
from rig.settings.file import find_settings_file
from rig.settings.values import convert


@dataclass(frozen=True)
class Settings:
    """Each option's value under its own name; repeatable ones are tuples."""

    port: str = "virtual"
    board: str | None = None
    shield: str | None = None
    project: Path | None = None
    env: str | None = None
    quirk: tuple[str, ...] = ()
    board_ip: IPv4Interface | None = None
    gateway: IPv4Address | None = None
    host_ip: IPv4Address | None = None
    http_port: int = 0
    power_cycle: str | None = None
    no_flash: bool = False
    rate: tuple[float | None, ...] = ()
    fault: tuple[Fault, ...] = ()
    seed: int = 0
    idle: float = Policy.idle
    attempts: int = Policy.attempts
    artifacts: Path | None = None
    pages: tuple[Path, ...] = ()

    name: str | None = None
    # The named boards to choose from: a run takes the first that is free.
    shelf: tuple["Settings", ...] = ()
    # The options that chose this bench, for a replay command.
    bench_options: tuple[str, ...] = ()
    # The keys that the settings file sets, and where it lies. A replay must override them.
    keys_in_file: frozenset[str] = frozenset()
    folder: Path = Path()

    baud: int = BAUD
    bootloader: bool = False
    sketch: Path | None = None
    output: tuple[str, ...] = ()
    expect: str | None = None
    ignore: tuple[str, ...] = ()
    must_succeed: bool = False
    without: tuple[str, ...] = ()
    done: str | None = None
    gave_up: str | None = None
    # A call of the stock libraries waits up to 30 s, and a sketch may make three in a row.
    patience: float = 100.0
    send: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    card_file: tuple[Path, ...] = ()
    # Its rate and faults are in `rate` and `fault`.
    network: str | None = None
    coverage: Path | None = None
    profile: bool = False
    trace: Path | None = None
    gdb: bool = False
    route: tuple[tuple[str, Path], ...] = ()
    min_speed: float | None = None
    baseline: Path | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    rounds: int | None = None
    size: int | None = None
    every_byte: bool = False
    second_start: bool = False

    @property
    def boards(self) -> tuple["Settings", ...]:
        """The settings of each board that a run may take."""
        return self.shelf or (self,)

    @property
    def expects_codes(self) -> bool:
        return self.expect == "codes" or not (self.expect or self.sketch)

    @property
    def is_virtual(self) -> bool:
        return self.port == "virtual"


def load_settings(given: Mapping[str, Any], start: Path | None = None) -> Settings:
    """Settings from options by key (None or empty if not given) and the file nearest `start`."""
    given = {k: v for k, v in given.items() if v not in (None, (), []) and v is not False}
    file = find_settings_file(start or Path.cwd())
    boards = file.boards if file else {}
    # A board named on the command line brings its own port.
    if "port" not in given and given.get("board") not in boards and os.environ.get("TAGRIG_PORT"):
        given["port"] = os.environ["TAGRIG_PORT"]
    from_file = dict(file.values) if file else {}
    where, folder = (f"{file.path}: ", file.path.parent) if file else ("", Path())

    chosen = given.get("board", from_file.get("board"))
    is_named = isinstance(chosen, str) and chosen in boards
    # Another port is another board: the default one's address and power switch are not its own.
    if "port" in given and "board" not in given:
        is_named = False
    for layer in (given, from_file):
        if isinstance(layer.get("board"), str) and layer["board"] in boards:
            del layer["board"]
    # Either names the firmware, so the one that is given replaces the file's other.
    for key, other in (("sketch", "project"), ("project", "sketch")):
        if key in given:
            from_file.pop(other, None)
    common = convert(from_file, where, folder, boards)
    keys = frozenset(from_file).union(*boards.values())
    common |= {"keys_in_file": keys, "folder": folder}
    explicit = convert(given, "", Path.cwd(), boards)
    if explicit.get("network"):
        common.pop("rate", None)
    explicit |= _network_values(common | explicit)
    bench_options = _as_options(given)

    def named(name: str) -> Settings:
        own = convert(boards[name], f"{where}board {name!r}: ", folder, ())
        model = {"board": own.get("board") or explicit.get("board") or common.get("board")}
        values: dict[str, Any] = common | own | explicit | model
        return Settings(**values, name=name, bench_options=(*bench_options, "--board", name))

    # Every board is read, so that a mistake shows whichever board is in use.
    by_name = {name: named(name) for name in boards}
    if is_named:
        return by_name[str(chosen)]
    settings = Settings(**(common | explicit), bench_options=bench_options)
    if "port" in given or not by_name:
        return settings
    fitting = tuple(s for s in by_name.values() if explicit.get("board") in (None, s.board))
    if not fitting:
        raise UsageError(
            f"{where}none of its boards is a {chosen}; add --port virtual for that one"
        )
    _check_distinct(fitting, where)
    return replace(settings, shelf=fitting)


def _network_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """A network is short for a rate and faults. Those that are named beside it come out on top."""
    if not (name := values.get("network")):
        return {}
    rate, faults = NETWORKS[name]
    return {"rate": values.get("rate") or (rate,), "fault": (*faults, *values.get("fault", ()))}


def _check_distinct(boards: Iterable[Settings], where: str) -> None:
    """Two boards with one address would take each other's packets, and blame the firmware."""
    owners: dict[IPv4Address, str | None] = {}
    for board in boards:
        if board.board_ip and not board.is_virtual:
            address = board.board_ip.ip
            if (owner := owners.setdefault(address, board.name)) != board.name:
                raise UsageError(
                    f"{where}boards {owner!r} and {board.name!r} would both be {address}; "
                    "give each its own board-ip, or choose one with --board"
                )


def _as_options(given: Mapping[str, Any]) -> tuple[str, ...]:
    words = []
    for option in (*options.BENCH, *options.JUDGING):
        # Quirks change from test to test; the bench adds the active ones.
        if option.key in given and option.key != "quirk":
            value = given[option.key]
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [f"--{option.name}", *([str(item)] if option.metavar else [])]
    return tuple(words)
