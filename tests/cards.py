"""The virtual board's card as a PC sees it."""

import re
import subprocess
import tempfile
from pathlib import Path

from rig.virtual.card.images import disk_tool, find_disk_tool, mtool, volume_offset

# What a power cut may leave behind.
_HARMLESS = re.compile(
    r"fsck\.fat |Reclaimed \d+ unused cluster|FATs differ but appear to be intact|Using first FAT"
    r"|Free cluster summary (wrong|uninitialized)|Auto-correcting|Leaving filesystem unchanged"
    r"|.*: \d+ files, \d+/\d+ clusters|$"
)


def page_file(image):
    return mtool("mtype", image, "::PAGE.TAG")


def all_files(image):
    with tempfile.TemporaryDirectory() as folder:
        mtool("mcopy", image, "-s", "::*", folder)
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def other_files(image):
    return {name: content for name, content in all_files(image).items() if name != "PAGE.TAG"}


def copy_image(image, target):
    subprocess.run(["cp", "--sparse=always", image, target], check=True)
    return target


def add_file(image, name, content):
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        mtool("mcopy", image, "-o", file.name, f"::{name}")


def assert_sound(image):
    status, output = _fsck(image)
    assert status == 0, f"fsck.fat finds:\n{output}"


def assert_harmless_damage(image):
    _, output = _fsck(image)
    assert all(_HARMLESS.match(line.strip()) for line in output.splitlines()), output


def _fsck(image):
    with tempfile.NamedTemporaryFile() as volume:
        # fsck.fat reads no partition table. The tables and the root directory come first.
        offset = volume_offset(image)
        source = [f"if={image}", f"skip={offset}", "iflag=skip_bytes", "bs=1M", "count=8"]
        disk_tool("dd", *source, f"of={volume.name}", "conv=sparse")
        volume.truncate(image.stat().st_size - offset)
        command = [find_disk_tool("fsck.fat"), "-n", volume.name if offset else image]
        done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr
