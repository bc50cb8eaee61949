"""One `Settings` for command and plugin: options over TAGRIG_PORT over the settings file."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Any

from rig import options
from rig.board.models import MODELS, SHIELDS
from rig.errors import UsageError
from rig.server import Fault, Policy, parse_fault, parse_rate
from rig.server.outcomes import LONGEST_IDLE, SHORTEST_IDLE
from rig.settings.file import find_settings_file
from rig.virtual.quirks import Quirks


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
    common = _convert(from_file, where, folder, boards)
    explicit = _convert(given, "", Path.cwd(), boards)
    bench_options = _as_options(given)

    def named(name: str) -> Settings:
        own = _convert(boards[name], f"{where}board {name!r}: ", folder, ())
        model = {"board": own.get("board") or explicit.get("board") or common.get("board")}
        values: dict[str, Any] = common | own | explicit | model
        return Settings(**values, name=name, bench_options=(*bench_options, "--board", name))

    # Every board is read, so that a mistake shows whichever board is in use.
    shelf = {name: named(name) for name in boards}
    if is_named:
        return shelf[str(chosen)]
    settings = Settings(**(common | explicit), bench_options=bench_options)
    if "port" in given or not shelf:
        return settings
    fitting = tuple(s for s in shelf.values() if explicit.get("board") in (None, s.board))
    if not fitting:
        raise UsageError(
            f"{where}none of its boards is a {chosen}; add --port virtual for that one"
        )
    _check_distinct(fitting, where)
    return replace(settings, shelf=fitting)


def _check_distinct(shelf: Iterable[Settings], where: str) -> None:
    """Two boards with one address would take each other's packets, and blame the firmware."""
    owners: dict[IPv4Address, str | None] = {}
    for board in shelf:
        if board.board_ip and not board.is_virtual:
            address = board.board_ip.ip
            if (owner := owners.setdefault(address, board.name)) != board.name:
                raise UsageError(
                    f"{where}boards {owner!r} and {board.name!r} would both be {address}; "
                    "give each its own board-ip, or choose one with --board"
                )


def _convert(
    values: Mapping[str, Any], where: str, folder: Path, board_names: Iterable[str]
) -> dict[str, Any]:
    def path(text: str) -> Path:
        return folder / Path(text).expanduser()

    parsers: dict[str, Callable[[str], object]] = {
        "board": lambda text: _choice(text, [*MODELS, *board_names]),
        "shield": lambda text: _choice(text.lower(), SHIELDS),
        "quirk": _quirk,
        "board_ip": _board_address,
        "gateway": IPv4Address,
        "host_ip": _host_address,
        "http_port": lambda text: _number(int, text, 0, 65535),
        "power_cycle": _command,
        "no_flash": lambda text: _choice(text.lower(), ["true", "false"]) == "true",
        "rate": parse_rate,
        "fault": parse_fault,
        "seed": lambda text: _number(int, text, 0, 2**63),
        "idle": lambda text: _number(float, text.removesuffix("s"), SHORTEST_IDLE, LONGEST_IDLE),
        "attempts": lambda text: _number(int, text, 1, Policy.total),
        "project": path,
        "artifacts": path,
        "pages": path,
    }
    converted: dict[str, Any] = {}
    for option in options.ALL:
        if (value := values.get(option.key)) is None:
            continue
        items = value if option.many and isinstance(value, list | tuple) else [value]
        try:
            if not all(_is_plain(item, option) for item in items):
                raise ValueError(f"expected {option.metavar or 'true or false'}, not {value!r}")
            parsed = tuple(parsers.get(option.key, str)(str(item)) for item in items)
        except UsageError as error:
            raise UsageError(f"{where}{error}") from error
        except ValueError as error:
            raise UsageError(f"{where}bad {option.name}: {error}") from error
        converted[option.key] = parsed if option.many else parsed[0]
    return converted


def _is_plain(item: object, option: options.Option) -> bool:
    if isinstance(item, bool):
        return option.metavar is None
    return isinstance(item, str | int | float) and item != ""


def _as_options(given: Mapping[str, Any]) -> tuple[str, ...]:
    words = []
    for option in options.BENCH:
        # Quirks change from test to test; the bench adds the active ones.
        if option.key in given and not option.many:
            words += [f"--{option.name}", *([str(given[option.key])] if option.metavar else [])]
    return tuple(words)


def _choice(text: str, choices: Iterable[str]) -> str:
    if text not in choices:
        raise ValueError(f"{text!r} is none of {', '.join(choices)}")
    return text


def _number(kind: Callable[[str], float], text: str, low: float, high: float) -> float:
    try:
        if low <= (number := kind(text)) <= high:
            return number
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a {'whole ' * (kind is int)}number from {low} to {high}")


def _quirk(text: str) -> str:
    Quirks([text])
    return text


def _host_address(text: str) -> IPv4Address:
    address = IPv4Address(text)
    if address.is_unspecified or address.is_multicast:
        raise ValueError(f"the board cannot connect to {text}; name one interface's address")
    return address


def _board_address(text: str) -> IPv4Interface:
    address = IPv4Interface(text if "/" in text else f"{text}/24")
    network = address.network
    if address.ip in (network.network_address, network.broadcast_address):
        raise ValueError(f"{address.ip} is not a host's address in {network}")
    return address


def _command(text: str) -> str:
    if not (words := shlex.split(text)):
        raise ValueError("the command is empty")
    # Said now: the command may first be needed in the middle of a night.
    if any(character.isspace() and not character.isascii() for character in text):
        raise ValueError(f"{text!a} has a space that parts no words; type plain spaces")
    # As arguments, these would switch a board off and never on again.
    if any(word in ("&&", "||", "|", ">") or word.endswith(";") for word in words[:-1]):
        raise ValueError("no shell runs the command; write sh -c '...'")
    return text
