"""The `tagrig` command. Results go to standard output, and all else to standard error."""

import gc
import importlib
import io
import signal
import sys
from typing import Any

import click

from rig.commands.parameters import Shared
from rig.errors import NEEDS_WSL, BenchError, RigError
from rig.options import GROUPS, group_of

# By job: each command's module and an example.
_COMMANDS = {
    "Test a sketch": {
        "survey": ("surveying", "--sketch MySketch --output serial page.json"),
        "check": ("checking", "page.json --sketch MySketch --rate 2k --fault stall@50%:6s"),
        "soak": ("soaking", "page.json --sketch MySketch --for 24h"),
        "sweep": ("sweeping", "page.json --sketch MySketch"),
        "fuzz": ("fuzzing", "page.json --sketch MySketch --budget 10m"),
        "record": ("recording", "capture.pcap -o field.case"),
    },
    "Run it regularly": {
        "init": ("starter", "--sketch MySketch --output serial --page page.json"),
        "nightly": ("nights", "--sketch MySketch --port auto --budget 1h"),
        "report": ("nights", "nightly -o report.html"),
    },
    "Work with a board": {
        "doctor": ("bench", "--port auto"),
        "build": ("firmware", "--sketch MySketch --board mega"),
        "flash": ("firmware", "--sketch MySketch --port auto"),
        "fetch": ("bench", "http://192.168.1.10/page.html --port auto"),
    },
    "Use a part alone": {
        "serve": ("services", "page.json --rate 300 --fault close@50%"),
        "virtual": ("services", "--board mega --shield w5500"),
        "expect": ("pages", "page.html"),
        "lex": ("pages", "page.html"),
    },
}
_BY_NAME = {name: row for commands in _COMMANDS.values() for name, row in commands.items()}


class _Command(click.Command):
    """Its help lists the options by job, and ends with the epilog as an example."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *GROUPS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                title = group_of(parameter.opts[-1].lstrip("-"), isinstance(parameter, Shared))
                groups[title or "Options"].append(row)
        for title, rows in groups.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write(f"  {self.epilog}\n")


class _Commands(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        if sys.platform == "win32":
            click.echo(f"tagrig: {NEEDS_WSL}", err=True)
            sys.exit(BenchError.exit_status)
        return super().main(*arguments, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_BY_NAME)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _BY_NAME:
            return None
        # Imported on demand: `tagrig lex` should not wait for aiohttp or matplotlib.
        module_name, example = _BY_NAME[cmd_name]
        # Modules never become garbage, and looking through them costs a sixth of the start.
        gc.disable()
        module = importlib.import_module(f"rig.commands.{module_name}")
        gc.freeze()
        gc.enable()
        command: click.Command = getattr(module, cmd_name)
        return _Command(
            cmd_name,
            command.context_settings,
            command.callback,
            command.params,
            command.help,
            epilog=f"tagrig {cmd_name} {example}",
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in _COMMANDS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            rows = [(f"{each.name:<7}", each.get_short_help_str(limit=999)) for each in commands]
            with formatter.section(job):
                formatter.write_dl(rows)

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

    Start here; it needs no board and no change to your sketch:

    \b
      tagrig survey --sketch MySketch

    Exit status: 0 passed, 1 the firmware or the download failed, 2 bad usage or input, or a verdict
    that needs an option, 3 the bench is at fault.
    """
    # An exception, unlike the default, stops the tools and the virtual board too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        # nohup has its reasons.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    # A file's name need not be UTF-8.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")
