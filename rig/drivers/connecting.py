"""From settings to a board that this run has to itself, real or virtual, and to its firmware."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from rig.board import ports
from rig.board.base import Board, Say
from rig.board.connected import ConnectedBoard
from rig.build.firmware import Firmware, build
from rig.build.models import MODELS
from rig.build.project import open_project
from rig.build.sketch import VIRTUAL_AIM, build_sketch
from rig.errors import BenchError, UsageError
from rig.paths import cache_folder
from rig.settings import Settings
from rig.virtual import VirtualBoard
from rig.virtual.debugging.inspection import Wanted, inspecting
from rig.virtual.simulated_board import SimulatedBoard


def build_firmware(settings: Settings, say: Say, macros: Mapping[str, str] = {}) -> Firmware:
    """`macros` are for a sketch."""
    if not settings.sketch:
        return build(open_project(settings.project, settings.env, settings.board), say)
    if settings.project:
        raise UsageError("give either --sketch or --project")
    return build_sketch(
        settings.sketch, model=settings.board, environment=settings.env, macros=macros, say=say
    )


def first_build(settings: Settings, say: Say) -> Firmware | None:
    """A sketch is built even with --no-flash: its image tells its own words from the page's."""
    if settings.sketch:
        return build_firmware(settings, say, VIRTUAL_AIM)
    return None if settings.no_flash else build_firmware(settings, say)


def virtual_model(settings: Settings, say: Say) -> str | None:
    """The model that the firmware needs, if a virtual board may be taken. A sketch is built."""
    own = next((choice for choice in settings.boards if choice.is_virtual), None)
    if own is None:
        return None
    if own.sketch:
        return build_firmware(own, say, VIRTUAL_AIM).model
    return open_project(own.project, own.env, own.board).model


def take_board(
    settings: Settings, say: Say, resources: contextlib.ExitStack, model: str | None = None
) -> tuple[Settings, Board]:
    """The first of the settings' boards that is there and free, with its own settings.

    A virtual board is made as `model`, the one that the firmware was built for.
    """
    problems: list[BenchError] = []
    for choice in settings.boards:
        try:
            own, board = (
                _virtual(choice, say, resources, model) if choice.is_virtual else _real(choice, say)
            )
        except (ports.PortTaken, ports.PortMissing) as error:
            if choice.name:
                error.args = (f"board {choice.name!r}: {error}",)
            problems.append(error)
            continue
        resources.callback(board.close)
        for problem in problems:
            if isinstance(problem, ports.PortMissing):
                say(f"passing over {problem}")
        if choice.name or choice.port == "auto":
            say(f"using {choice.name or 'the board'} on {board.port}")
        return own, board
    raise type(problems[0])("\n".join(map(str, problems)))


def _real(settings: Settings, say: Say) -> tuple[Settings, Board]:
    if settings.quirk:
        raise UsageError("quirks are for the virtual board; give them to `tagrig virtual`")
    if given := [name for name in Wanted._fields if getattr(settings, name)]:
        raise UsageError(f"--{given[0]} looks inside the virtual board; use it with --port virtual")
    port = ports.find_port(settings.port, settings.board)
    model = ports.model_on(port)
    if model and settings.board not in (None, model):
        raise UsageError(f"the board on {port} is a {model} by its USB id, not a {settings.board}")
    board = ConnectedBoard(port, settings.baud, settings.power_cycle, say)
    return replace(settings, board=settings.board or model), board


def _virtual(
    settings: Settings, say: Say, resources: contextlib.ExitStack, model: str | None
) -> tuple[Settings, Board]:
    if settings.host_ip and not settings.host_ip.is_loopback:
        raise UsageError(f"the virtual board reaches loopback only, not {settings.host_ip}")
    if model is None or model not in MODELS:
        raise UsageError(
            f"there is no virtual {model}, only {', '.join(MODELS)}; name a real one with --port"
        )
    shield = settings.shield or "w5100"
    say(f"using the virtual board ({model}, {shield}); --port names a real one")
    # Like a real board, it keeps its firmware between runs.
    flash = cache_folder("flash") / f"{model}{'-sketch' * bool(settings.sketch)}.bin"
    simulator = resources.enter_context(
        VirtualBoard(model, settings.shield, flash=flash, quirks=settings.quirk)
    )
    wanted = Wanted(*(getattr(settings, name) for name in Wanted._fields))
    inspection = resources.enter_context(inspecting(simulator, wanted, say))
    return settings, SimulatedBoard(
        simulator, str(flash), settings.baud, settings.power_cycle, say, inspection
    )
