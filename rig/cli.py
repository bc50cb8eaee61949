"""The `tagrig` command. Results go to standard output, and all else to standard error."""

import gc
import importlib
import io
import signal
import sys
from typing import Any

import click

from rig.errors import NEEDS_WSL, BenchError, RigError

# Imported on demand: `tagrig lex` should not wait for aiohttp or matplotlib.
_MODULE_OF_COMMAND = {
    "survey": "surveying",
    "check": "checking",
    "sweep": "sweeping",
    "fuzz": "fuzzing",
    "record": "recording",
    "fetch": "bench",
    "doctor": "bench",
    "build": "firmware",
    "flash": "firmware",
    "init": "firmware",
    "expect": "pages",
    "lex": "pages",
    "serve": "services",
    "virtual": "services",
    "nightly": "nights",
    "report": "nights",
}


class _Commands(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        if sys.platform == "win32":
            click.echo(f"tagrig: {NEEDS_WSL}", err=True)
            sys.exit(BenchError.exit_status)
        return super().main(*arguments, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF_COMMAND)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF_COMMAND:
            return None
        # Modules never become garbage, and looking through them costs a sixth of the start.
        gc.disable()
        module = importlib.import_module(f"rig.commands.{_MODULE_OF_COMMAND[cmd_name]}")
        gc.freeze()
        gc.enable()
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RigError, OSError) as error:
            click.echo(f"tagrig: {error}", err=True)
            ctx.exit(getattr(error, "exit_status", BenchError.exit_status))
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tagrig")
def main() -> None:
    """Test an Arduino's downloads: serve pages with planned faults, and check what it stores.

    Exit status: 0 passed, 1 the firmware or the download failed, 2 bad usage or input, 3 the
    bench is at fault.
    """
    # An exception, unlike the default, stops the tools and the virtual board too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        # nohup has its reasons.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    # A file's name need not be UTF-8.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")
