"""From settings to a board that is locked and runs the right firmware, real or virtual."""

import contextlib
from dataclasses import replace
from typing import Any

from rig.board import ports
from rig.board.firmware import Firmware, build
from rig.board.network import address_fields
from rig.board.project import Project, open_project
from rig.board.station import Station
from rig.console import Console
from rig.errors import BenchError, UsageError
from rig.paths import cache_folder
from rig.settings import Settings
from rig.virtual import VirtualBoard


class Hookup:
    """Takes a board. `settings` are then that board's own, if it came from a shelf."""

    def __init__(self, settings: Settings, console: Console) -> None:
        self.virtual: VirtualBoard | None = None
        self.firmware: Firmware | None = None
        self._console = console
        with contextlib.ExitStack() as resources:
            self.settings, self.station = self._take_free(settings.shelf or (settings,), resources)
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def project(self) -> Project:
        return _project(self.settings)

    def load_firmware(self) -> None:
        """Build, and flash if the board has anything else. The board has then greeted."""
        if self.settings.no_flash:
            self.station.wake()
        else:
            self.firmware = build(self.project(), self._console.say)
            self.station.ensure(self.firmware)
        if self.virtual:
            # Only avrdude needs real time.
            self.virtual.pace("fast")
            if self.firmware:
                self.virtual.use_symbols(self.firmware.elf)

    def configure(self) -> None:
        self.station.configure()
        wanted, found = self.settings.shield, self.station.chip
        if wanted and found and wanted != found:
            raise BenchError(f"the shield on {self.station.port} has a {found}, not a {wanted}")

    def describe(self) -> dict[str, Any]:
        greeting = self.station.board.greeting
        flash, static_ram = self.firmware.sizes() if self.firmware else (None, None)
        return {
            "name": self.settings.name,
            "port": self.station.port,
            "virtual": self.virtual is not None,
            "board": self.firmware.project.model if self.firmware else self.settings.board,
            "shield": self.station.chip,
            "build_id": self.firmware.build_id if self.firmware else greeting and greeting.build_id,
            "flash": flash,
            "static_ram": static_ram,
        }

    def _take_free(
        self, shelf: tuple[Settings, ...], resources: contextlib.ExitStack
    ) -> tuple[Settings, Station]:
        problems: list[BenchError] = []
        for settings in shelf:
            try:
                asked = settings.port
                settings, port = self._find(settings, resources)
                addresses = address_fields(settings.board_ip, settings.gateway)
                station = Station(port, self._console.say, addresses, settings.power_cycle)
            except (ports.PortTaken, ports.PortMissing) as error:
                if settings.name:
                    error.args = (f"board {settings.name!r}: {error}",)
                problems.append(error)
                continue
            resources.callback(station.close)
            for problem in problems:
                if isinstance(problem, ports.PortMissing):
                    self._console.say(f"passing over {problem}")
            if settings.name or asked == "auto":
                self._console.say(f"using {settings.name or 'the board'} on {port}")
            return settings, station
        raise type(problems[0])("\n".join(map(str, problems)))

    def _find(self, settings: Settings, resources: contextlib.ExitStack) -> tuple[Settings, str]:
        if settings.is_virtual:
            self.virtual = self._start_virtual(settings, resources)
            return settings, self.virtual.port
        if settings.quirk:
            raise UsageError("quirks are for the virtual board; give them to `tagrig virtual`")
        port = ports.find_port(settings.port, settings.board)
        model = ports.model_on(port)
        if model and settings.board not in (None, model):
            raise UsageError(
                f"the board on {port} is a {model} by its USB id, not a {settings.board}"
            )
        return replace(settings, board=settings.board or model), port

    def _start_virtual(self, settings: Settings, resources: contextlib.ExitStack) -> VirtualBoard:
        if settings.host_ip and not settings.host_ip.is_loopback:
            raise UsageError(f"the virtual board reaches loopback only, not {settings.host_ip}")
        model, shield = _project(settings).model, settings.shield or "w5100"
        self._console.say(f"using the virtual board ({model}, {shield}); --port names a real one")
        board = VirtualBoard(
            board=model,
            shield=shield,
            # Like a real board, it keeps its firmware between runs.
            flash=cache_folder("flash") / f"{model}.bin",
            quirks=settings.quirk,
        )
        return resources.enter_context(board)


def _project(settings: Settings) -> Project:
    return open_project(settings.project, settings.env, settings.board)
