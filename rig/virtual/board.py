"""The handle on a virtual board: it starts the process and speaks on its control channel."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from typing import Literal, Self

from rig.build.images import Symbols, read_program, read_symbols
from rig.build.models import MODELS
from rig.errors import BenchError, UsageError
from rig.server.lock_step import Stepper
from rig.symbols.coverage import Counts
from rig.symbols.debug_info import debug_info
from rig.symbols.overruns import MemoryWrite
from rig.symbols.places import Transfer
from rig.virtual import cache, toolchain
from rig.virtual.card.fresh_cards import fresh_card, padding_of
from rig.virtual.card.images import SECTOR, make_card
from rig.virtual.card.used_card import OTHER_FILES
from rig.virtual.channel import Channel
from rig.virtual.devices.pins import PinChange, check_pin
from rig.virtual.no_request import Obstacle, explain
from rig.virtual.quirks import Quirks
from rig.virtual.reports import Endpoint, SocketStatus, Violation


class VirtualBoard:
    """A simulated board behind the pseudo-terminal `port`. A context manager.

    `card` is an image to use, by default a fresh one. `firmware` is put straight into flash;
    `flash` is a file in which the board keeps its firmware between runs.
    """

    def __init__(
        self,
        board: str = "uno",
        shield: str | None = None,
        card: Path | None = None,
        firmware: Path | None = None,
        flash: Path | None = None,
        quirks: Iterable[str] = (),
    ) -> None:
        self.quirks = tuple(quirks)
        self.model, self._shield = MODELS[board], shield
        self._own_card, self._firmware, self._flash = card, firmware, flash
        self._elf: Path | None = None
        self._counts: list[Counts] = []
        self._symbols = Symbols()

    def __enter__(self) -> Self:
        toolchain.check_tools()
        if self._own_card and Quirks(self.quirks).get("card"):
            raise UsageError("the quirk card makes a fresh card: give either it or an image")
        with _disk_errors(), contextlib.ExitStack() as resources:
            self._folder = Path(resources.enter_context(tempfile.TemporaryDirectory("", "tagrig-")))
            self._own_card = _checked(self._own_card or make_card(self._folder / "card.img"))
            self.card = self._card_for(self.quirks)
            loader = read_program(toolchain.bootloader(self.model.bootloader))
            start = toolchain.core_library(), self.model, loader, self._shield, self.quirks
            self.channel = resources.enter_context(contextlib.closing(Channel(start)))
            self._call = self.channel.call
            self.port: str = self._call("port")
            self.insert_card(self.card)
            if self._firmware:
                self.load(self._firmware)
            else:
                kept = cache.read_intact(self._flash) if self._flash else None
                self._call("load", [(0, kept or b"")], self._symbols)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        # Flash that cannot be kept only costs the next run an upload.
        with self._resources, contextlib.suppress(BenchError, OSError):
            if self._flash:
                cache.store(self._flash, self._call("firmware"))

    def load(self, firmware: Path) -> None:
        """Put an .elf or .hex straight into flash, in place of what was there, and restart."""
        program = read_program(firmware)
        if any(at + len(data) > self.model.max_program_size for at, data in program):
            raise UsageError(f"{firmware} is too large for the {self.model.name}")
        self._counts = self.take_counts()
        self._symbols = read_symbols(firmware)
        self._elf = firmware if self._symbols.functions else None
        self._call("load", program, self._symbols)

    def remaining_quirks(self) -> tuple[str, ...]:
        """The quirks, written so that a fresh board meets them as this one will from now on."""
        return tuple(self._call("remaining_quirks"))

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        """Inside, quirks that act at their Nth occasion neither count nor act."""
        self._call("count_occasions", False)
        try:
            yield
        finally:
            self._call("count_occasions", True)

    def set_quirks(self, *quirks: str) -> None:
        """Replace the hardware faults. A change among those of the card reseats it."""
        before, after = Quirks(self.quirks), Quirks(quirks)
        self.quirks = quirks
        self._call("set_quirks", quirks)
        seating = ("card", "card-type", "no-card", "pull-card", "rubbish")
        if any(before.get(name) != after.get(name) for name in seating):
            same = before.get("card") == after.get("card")
            self.insert_card(self.card if same else self._card_for(quirks))

    def injected(self) -> set[str]:
        """The names of the quirks that the firmware has met since they were set."""
        return set(self._call("injected"))

    def insert_card(self, image: Path) -> None:
        self._call("insert_card", _checked(image))
        self.card, self._padding = image, frozenset(OTHER_FILES)

    def fresh_card(self, files: Sequence[Path] = ()) -> None:
        """Insert a fresh card in the quirks' layout, with `files` in its root.

        So that it stays fresh, the board stands still until it is restarted or its port is used.
        """
        self.pause()
        with _disk_errors():
            layout = Quirks(self.quirks).get("card", "fat32")
            self.insert_card(fresh_card(self._folder, layout, files))
            given = {file.name.upper() for file in files}
            self._padding = padding_of(self._folder, layout) - given

    def written_sectors(self) -> list[int]:
        """In order, since the card was inserted."""
        return list(self._call("written_sectors"))

    def take_overwritten(self) -> dict[int, bytes]:
        """What each sector that was written since the last call held before."""
        return dict(self._call("take_overwritten"))

    def reset(self) -> None:
        self._call("reset")

    def power_cycle(self) -> None:
        self._call("power_cycle")

    def pause(self) -> None:
        """Until its port is used: a greeting must not cross the opening that resets the board."""
        self._call("pause")

    @contextlib.contextmanager
    def holding_reset(self) -> Iterator[None]:
        """Inside, the port is cut off. If it was opened meanwhile, the board is reset then."""
        self._call("hold_port", True)
        try:
            yield
        finally:
            self._call("hold_port", False)

    @property
    def now(self) -> float:
        """Seconds of board time."""
        return float(self._call("seconds"))

    @property
    def peak_stack(self) -> int:
        """The most bytes that the stack pointer has sunk since the last reset."""
        return int(self._call("peak_stack"))

    def take_violations(self) -> list[Violation]:
        """The chips' rules that were broken since the last call, each once."""
        return list(self._call("take_violations"))

    def violations(self) -> list[str]:
        """The texts of `take_violations`."""
        return [violation.text for violation in self.take_violations()]

    def socket_states(self) -> list[SocketStatus]:
        """The sockets that are open, or that the peer has reset and the firmware not closed."""
        return list(self._call("socket_states"))

    def analog_inputs_read(self) -> list[str]:
        """Those that the sketch has read since `power_on`, such as A0."""
        return list(self._call("analog_inputs_read"))

    @property
    def shield(self) -> str:
        """The chip that was given, or that the last sketch's driver spoke to."""
        return str(self._call("shield"))

    def why_no_request(self, folder: Path | None = None) -> Obstacle:
        """Of the last `power_on`. `folder` holds the user's own code."""
        info = debug_info(self._elf, folder or self._elf.parent) if self._elf else None
        return explain(self._call("signs"), self._call("whereabouts"), self._elf, info)

    def use_symbols(self, elf: Path) -> None:
        """Let the board see the stack meet the data, and name functions in a profile."""
        self._elf, self._symbols = elf, read_symbols(elf)
        self._call("watch_stack", self._symbols)

    @contextlib.contextmanager
    def profile(self) -> Iterator[dict[str, int]]:
        """On leaving, the dictionary holds the cycles spent in each function, by its symbol."""
        cycles: dict[str, int] = {}
        self._call("start_profile")
        yield cycles
        by_word, cycles["(asleep)"] = self._call("stop_profile")
        for name, span in self._symbols.functions.items():
            cycles[name] = sum(by_word[span.start // 2 : span.stop // 2])

    def record_branches(self) -> None:
        """From now on, count the instructions and branches that the application runs."""
        self._call("start_counting")

    def take_branches(self) -> frozenset[int]:
        """The edges taken since the last call: both ways of branches, and indirect jumps."""
        return frozenset(self._call("take_recent_edges"))

    def take_transfers(self) -> tuple[Transfer, ...]:
        """Where it has sent and read since the last call."""
        return tuple(self._call("take_transfers"))

    def writes(self) -> tuple[MemoryWrite, ...]:
        """For `find_overrun`: what a sketch has filled since power-on, if branches are recorded."""
        return tuple(self._call("writes"))

    def take_counts(self) -> list[Counts]:
        """What has been counted since the last call, for each ELF file that was loaded."""
        counts, self._counts = self._counts, []
        if self._elf and (counted := self._call("take_counts")):
            counts.append(Counts(self._elf, *counted))
        return counts

    def pace(self, pace: Literal["real", "fast"]) -> None:
        self._call("pace", pace == "fast")

    def hurry(self, seconds: float) -> None:
        """At a fast pace, let this much time pass quickly even if the board shows no work."""
        self._call("hurry", seconds)

    @contextlib.contextmanager
    def lock_step(self) -> Iterator[Stepper]:
        """Board time moves only through the stepper given, which is for the rig's server."""
        self._call("enter_lock_step")
        try:
            yield partial(self._call, "step")
        finally:
            self._call("leave_lock_step")

    @contextlib.contextmanager
    def power_on(
        self,
        server: tuple[str, int],
        typed: Sequence[tuple[float, bytes]] = (),
        pins: Sequence[PinChange] = (),
    ) -> Iterator[Stepper]:
        """As `lock_step`, but from a fresh start, and every connection leads to `server`.

        Afterwards the board stands still until it is restarted or its port is used.
        """
        endpoint = Endpoint(IPv4Address(server[0]), server[1])
        if not endpoint.address.is_loopback:
            raise UsageError(f"the virtual board reaches loopback only, not {endpoint}")
        for change in pins:
            check_pin(self.model, change.pin, change.volts)
        self._call("start_sketch", endpoint, list(typed), list(pins))
        self._call("watch_files", self._padding)
        try:
            yield partial(self._call, "step_sketch")
        finally:
            self._call("leave_sketch")

    def _card_for(self, quirks: Iterable[str]) -> Path:
        assert self._own_card
        layout = Quirks(quirks).get("card")
        with _disk_errors():
            return fresh_card(self._folder, layout, ()) if layout else self._own_card


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BenchError(f"the virtual board cannot write its files: {error}") from error


def _checked(image: Path) -> Path:
    try:
        with image.open("r+b") as file:
            if len(file.read(SECTOR)) < SECTOR:
                raise UsageError(f"{image} is too small for a card image")
    except OSError as error:
        raise UsageError(f"cannot use the card image {image}: {error.strerror}") from error
    return image.absolute()
