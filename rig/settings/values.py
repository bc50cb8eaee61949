"""From the text of each option to its value."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Any

from rig import options
from rig.artifacts import writable_folder
from rig.board.inputs import pin_levels, typed_lines
from rig.board.protocol import PROMISES
from rig.build.models import MODELS, SHIELDS
from rig.errors import UsageError
from rig.pages import MAX_PAGE_SIZE
from rig.server import Policy, parse_fault, parse_rate
from rig.server.networks import NETWORKS
from rig.server.outcomes import LONGEST_IDLE, SHORTEST_IDLE
from rig.virtual.quirks import Quirks

# As the only quirk, it overrides those of the settings file.
NO_QUIRK = "none"
NO_NETWORK = "none"


def convert(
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
        "rate": parse_rate,
        "fault": parse_fault,
        "network": _network,
        "seed": lambda text: _number(int, text, 0, 2**63),
        "idle": lambda text: _seconds(text, SHORTEST_IDLE, LONGEST_IDLE),
        "patience": lambda text: _seconds(text, 0.1, 3600),
        "baud": lambda text: _number(int, text, 50, 4_000_000),
        "output": _output,
        "ignore": _pattern,
        "without": lambda text: _choice(text.lower(), PROMISES),
        "send": lambda text: list(typed_lines([text])) and text,
        "pin": lambda text: pin_levels(text) and text,
        "card_file": path,
        "sketch": path,
        "attempts": lambda text: _number(int, text, 1, Policy.total),
        "project": path,
        "artifacts": lambda text: writable_folder(path(text)),
        "pages": path,
        "coverage": path,
        "trace": path,
        "route": lambda text: _route(text, path),
        "min_speed": parse_rate,
        "baseline": path,
        "rounds": lambda text: _number(int, text, 1, 1_000_000),
        "size": lambda text: _number(int, text, 1, MAX_PAGE_SIZE),
    }
    converted: dict[str, Any] = {}
    for option in options.ALL:
        if (value := values.get(option.key)) is None:
            continue
        items = value if option.many and isinstance(value, list | tuple) else [value]
        try:
            if not all(_is_plain(item, option) for item in items):
                raise ValueError(f"expected {option.metavar or 'true or false'}, not {value!r}")
            parse = parsers.get(option.key, str) if option.metavar else _flag
            parsed = tuple(parse(str(item)) for item in items)
        except UsageError as error:
            raise UsageError(f"{where}{error}") from error
        except ValueError as error:
            raise UsageError(f"{where}bad {option.name}: {error}") from error
        converted[option.key] = parsed if option.many else parsed[0]
    if "quirk" in converted:
        converted["quirk"] = tuple(quirk for quirk in converted["quirk"] if quirk != NO_QUIRK)
    return converted


def _is_plain(item: object, option: options.Option) -> bool:
    if isinstance(item, bool):
        return option.metavar is None
    return isinstance(item, str | int | float | Path) and item != ""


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


def _flag(text: str) -> bool:
    return _choice(text.lower(), ["true", "false"]) == "true"


def _seconds(text: str, low: float, high: float) -> float:
    try:
        seconds = float(text[:-2]) / 1000 if text.endswith("ms") else float(text.removesuffix("s"))
        if low <= seconds <= high:
            return seconds
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a time from {low} to {high} seconds, such as 500ms or 2s")


def _output(text: str) -> str:
    if not re.fullmatch(r"serial|lcd|request|pin:A?\d+|card:/?[^/].*", text):
        raise ValueError(f"{text!r} is none of card:NAME, serial, pin:N, lcd, request")
    return text


def _route(text: str, path: Callable[[str], Path]) -> tuple[str, Path]:
    # A query may hold = too.
    target, _, file = text.rpartition("=")
    if not (target.startswith("/") and file):
        raise ValueError(f"{text!r} is not like /config=config.json")
    return target, path(file)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is no regular expression: {error}") from error
    return text


def _quirk(text: str) -> str:
    if text != NO_QUIRK:
        Quirks([text])
    return text


def _network(text: str) -> str | None:
    return None if (name := _choice(text.lower(), [*NETWORKS, NO_NETWORK])) == NO_NETWORK else name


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
