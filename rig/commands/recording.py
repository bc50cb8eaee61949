"""`record`: a real download becomes a saved case."""

import re
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.atomic import write_atomically
from rig.case import is_case_file, policy_of
from rig.commands.parameters import shared
from rig.console import Console
from rig.errors import UsageError
from rig.pages import printable
from rig.record.capture import Capture, Download
from rig.record.capture_file import CaptureFile
from rig.record.cases import describe, recorded_case, warnings_about
from rig.record.fetching import fetch_replies
from rig.record.privacy import Mask
from rig.server.recorded import RecordedReply
from rig.settings import load_settings


@click.command()
@click.argument("source")
@click.option("-o", "target", metavar="FILE.case", type=Path, required=True, help="The new case.")
@click.option("--stream", metavar="N", type=click.IntRange(1), help="Which download of a capture.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option(
    "--keep-header",
    "kept_headers",
    metavar="NAME",
    multiple=True,
    help="A header that the sketch reads and that is no secret. Repeatable.",
)
@shared(*options.RETRIES)
def record(
    source: str,
    target: Path,
    stream: int | None,
    force: bool,
    kept_headers: tuple[str, ...],
    **given: Any,
) -> None:
    """Save a real download as a case: its bytes, packets, pauses and ending.

    SOURCE is an http:// URL, or a .pcap or .pcapng capture.
    """
    policy, console = policy_of(load_settings(given)), Console()
    if not is_case_file(target):
        raise UsageError(f"bad -o {target}: the name of a case ends in .case")
    if not target.parent.is_dir():
        raise UsageError(f"cannot make {target}: there is no folder {target.parent}")
    if target.exists() and not force:
        raise UsageError(f"{target} exists, and a recording may not be repeatable; add --force")
    if not re.match(r"\s*\w+://", source):
        url, replies = _from_capture(Path(source), stream, console)
    elif stream:
        raise UsageError("--stream chooses among the downloads of a capture, and a URL has one")
    else:
        with console.progress("fetching", None) as progress:
            url, replies = source, fetch_replies(source, policy, console.say, progress)
    case = recorded_case(replies, url, policy, kept_headers)
    write_atomically(target, case.to_text())
    assert case.recording
    for warning in (*case.page.warnings, *warnings_about(case.recording)):
        console.say(warning)
    for number, reply in enumerate(replies, 1):
        click.echo(f"reply {number}: {describe(reply)}")
    click.echo(f"saved as {printable(str(target))}")


def _from_capture(
    path: Path, stream: int | None, console: Console
) -> tuple[str, list[RecordedReply]]:
    if not path.is_file():
        raise UsageError(
            f"there is no file {path}; give a capture, or a URL that starts with http://"
        )
    with console.progress("reading", path.stat().st_size) as progress:
        capture = Capture(CaptureFile(path, progress))
        downloads = capture.downloads()
        if (stream or len(downloads)) > (len(downloads) if stream else 1):
            console.print(_listing(downloads))
            count = f"{len(downloads)} download{'s' * (len(downloads) > 1)}"
            raise UsageError(f"{path} holds {count}; choose with --stream N")
        download = downloads[(stream or 1) - 1]
        replies = capture.replies(download)
    if capture.file.is_cut_short:
        console.say(f"{printable(str(path))} is cut short, but only after this download")
    return download[-1].url, replies


def _listing(downloads: list[Download]) -> str:
    start, mask = downloads[0][0].time, Mask()
    rows = [f"{'stream':>6} {'time':>9}  {'client':<15} {'bytes':>9}  {'status':<11}  request"]
    for number, (first, *rest) in enumerate(downloads, 1):
        statuses = " ".join(str(each.status or "-") for each in (first, *rest))
        url = printable(mask.url(first.url, keeps_host=True)[:200])
        rows.append(
            f"{number:>6} {first.time - start:>7.2f} s  {first.client:<15} "
            f"{(first, *rest)[-1].size:>9}  {statuses:<11}  {first.method} {url}"
        )
    return "\n".join(rows)
