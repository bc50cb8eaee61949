"""Building what users have: sketches, ordinary projects and images; and building it again."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from rig.build.images import BadImage, flash_contents, read_program, read_symbols
from rig.build.project import open_project
from rig.build.sketch import build_sketch
from rig.errors import BenchError, FirmwareError, UsageError
from tests.system.standin import User, started

COMPILER = shutil.which("avr-g++")
# Without a framework there is no core to compile, which keeps these tests quick.
BARE = "[env:mine]\nplatform = atmelavr\nboard = uno\n"
MAIN = "const char *volatile text;\nint main() { text = TEXT; }\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A user with no libraries, no PlatformIO packages and an empty cache."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TAGRIG_CACHE", str(tmp_path / "the cache"))
    for name in ("ARDUINO_DIRECTORIES_USER", "PLATFORMIO_CORE_DIR"):
        monkeypatch.delenv(name, raising=False)
    return User(tmp_path)


@pytest.fixture
def project(home):
    user = User(home.folder / "mein Gerät")
    user.write("platformio.ini", BARE)
    user.write("src/main.cpp", f'#define TEXT "first"\n{MAIN}')
    return user


@pytest.fixture
def compiler(home, monkeypatch):
    """Give it a shell command to run before each compilation; it returns what was compiled."""
    script = home.write("bin/before", "")
    log = home.write("bin/log", "")
    home.write(
        "bin/avr-g++",
        f"""#!/bin/sh
        case "$*" in *' -c '*) basename "$2" >>'{log}'; . '{script}';; esac
        exec {COMPILER} "$@" """,
    ).chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")

    def compiled(before=""):
        names = {name.partition(".")[0] for name in log.read_text().split()}
        log.write_text("")
        script.write_text(before)
        return names

    return compiled


def holds(firmware, *texts):
    image = firmware.image.with_suffix(".hex")
    return all(text.encode() + b"\0" in flash_contents(image) for text in texts)


def test_a_sketch_with_tabs_and_libraries(home, compiler):
    sketch = User(home.folder / "Sketch #2 für $HOME")
    sketch.write(
        "other name.ino",
        """#include <Greeter.h>
        #include "src/deep/part.h"
        byte narrow[] = {300};
        void setup() { Serial.print(greeting()); Serial.print(part()); tab(); }
        void loop() {}""",
    )
    tab = sketch.write("a.ino", "void tab() { Serial.print(SERVER); }")
    sketch.write("named.h", '#define PART "part"')
    sketch.write("src/deep/part.h", "const char *part();")
    part = sketch.write(
        "src/deep/part.cpp",
        '#define NAMED "named.h"\n#include NAMED\nconst char *part() { return PART; }',
    )
    home.write(".arduino15/preferences.txt", f"sketchbook.path={home.folder}/book\r\n")
    home.write("book/libraries/AnEsp/Greeter.h", "#error for another chip")
    home.write("book/libraries/AnEsp/library.properties", "architectures=esp32")
    home.write("book/libraries/Hello/src/Greeter.h", "const char *greeting();")
    home.write(
        "book/libraries/Hello/src/hello.cpp",
        "#include <Words.h>\nconst char *greeting() { return WORD TAGRIG_BUILD_ID; }",
    )
    words = home.write("libraries/Words/Words.h", '#define WORD "hello "')
    before = sorted(sketch.folder.rglob("*"))

    first = build_sketch(sketch.folder, macros={"SERVER": '"a $b `c`"'})
    assert holds(first, f"hello {first.build_id}", "part", "a $b `c`")
    assert sorted(sketch.folder.rglob("*")) == before
    with first.elf.open("rb") as file:
        debug = ELFFile(file)
        lines = debug.get_section_by_name(".debug_line").data()
        assert max(unit["version"] for unit in debug.get_dwarf_info().iter_CUs()) == 4
    assert all(bytes(path) + b"\0" in lines for path in (sketch.folder, part.parent))
    assert b"a.ino\0" in lines

    compiler()
    sketch.write("named.h", '#define PART "piece"')
    words.write_text('#define WORD "hi "')
    second = build_sketch(tab, macros={"SERVER": '"other"'})
    assert holds(second, f"hi {second.build_id}", "piece", "other")
    assert compiler() == {"sketch", "part", "hello"}
    assert holds(first, f"hello {first.build_id}")


def test_every_input_counts_and_nothing_else(project, home, compiler, monkeypatch):
    project.write("platformio.ini", f"{BARE}lib_deps = someone/Linked@^1.0\n")
    project.write(".pio/libdeps/mine/Linked/linked.h", '#define LINKED "a"')
    project.write("src/other.cpp", "int other() { return 1; }")
    project.write(
        "src/main.cpp",
        f"""#include <linked.h>
        #define OUTSIDE "../../outside.h"
        #include OUTSIDE
        #ifndef FLAG
        #define FLAG "c"
        #endif
        #define TEXT LINKED FAR FLAG TAGRIG_BUILD_ID\n{MAIN}""",
    )
    home.write("outside.h", '#define FAR "b"')
    ids = set()

    def expect(text):
        firmware = build_sketch(project.folder)
        assert holds(firmware, text + firmware.build_id)
        assert firmware.build_id not in ids
        ids.add(firmware.build_id)
        assert build_sketch(project.folder, say=pytest.fail) == firmware
        return compiler()

    assert expect("abc") == {"main", "other"}
    home.write("outside.h", '#define FAR "B"')
    assert expect("aBc") == {"main"}
    project.write("lib/Mine/linked.h", '#define LINKED "A"')
    expect("ABc")
    monkeypatch.setenv("PLATFORMIO_BUILD_FLAGS", r"-DFLAG=\"%\"")
    expect("AB%")


def test_flags_from_a_command_count(project):
    project.write("platformio.ini", f"{BARE}build_flags = !cat flags\n")
    project.write("src/main.cpp", MAIN)
    builds = []
    for text in ("one", "two"):
        project.write("flags", rf"-DTEXT=\"{text}\"")
        builds.append(build_sketch(project.folder))
        assert holds(builds[-1], text)
    assert builds[0].build_id != builds[1].build_id


def test_a_file_saved_during_the_build_is_built(project, compiler):
    project.write("src/main.cpp", f'#include "text.h"\n{MAIN}')
    header = project.write("src/text.h", '#define TEXT "old"')
    compiler(f"""{COMPILER} "$@"; echo '#define TEXT "new"' >'{header}'; exit""")
    assert holds(build_sketch(project.folder), "new")


def test_a_read_only_project(project, home, monkeypatch):
    # Root may write anywhere, so the tools are told the same as others would be.
    refusal = "import os\nos.access = lambda path, mode: mode != os.W_OK or 'Ger' not in str(path)"
    monkeypatch.setenv("PYTHONPATH", str(home.write("site/sitecustomize.py", refusal).parent))
    project.folder.chmod(0o555)
    assert holds(build_sketch(project.folder), "first")


def test_the_users_mistakes_are_named(project, home):
    project.write("src/main.cpp", "\n#include <Nowhere.h>\n")
    with pytest.raises(UsageError, match=r"main.cpp:2 includes Nowhere.h") as missing:
        build_sketch(project.folder)
    assert str(home.folder / "Arduino/libraries") in str(missing.value)

    project.write("src/main.cpp", "int main() {\n  return unknown;\n}")
    with pytest.raises(FirmwareError, match=r"src/main.cpp:2:\d+: error"):
        build_sketch(project.folder)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nothing", {}, "no sketch at"),
        ("empty", {}, "no .ino"),
        ("empty/notes.txt", {}, "is no sketch"),
        ("loose", {}, "a.ino, b.ino"),
        ("loose/a.ino", {"environment": "uno"}, "no environments"),
        ("loose/a.ino", {"macros": {"A": "1\n#error"}}, "no macro"),
    ],
)
def test_what_is_no_sketch(home, name, options, message):
    for file in ("empty/notes.txt", "loose/a.ino", "loose/b.ino"):
        home.write(file, "void setup() {}")
    with pytest.raises(UsageError, match=message):
        build_sketch(home.folder / name, **options)


def test_built_images(project, home):
    project.write("platformio.ini", BARE.replace("uno", "megaatmega2560"))
    built = build_sketch(project.folder)
    elf = shutil.copy(built.elf, home.folder / "mine.elf")
    text = built.elf.with_suffix(".hex").read_text()
    hex_ = home.write("MINE.HEX", "\ufeff" + text.replace("\n", "\r\n"))
    from_elf, from_hex = build_sketch(elf), build_sketch(hex_)
    assert (from_elf.model, from_elf.sizes()) == ("mega", built.sizes())
    assert (from_hex.model, from_hex.sizes()[0], from_hex.elf) == ("mega", built.sizes()[0], None)
    with pytest.raises(UsageError, match="not for the uno"):
        build_sketch(hex_, model="uno")
    elf.write_bytes(b"")
    assert from_elf.image.read_bytes() == built.elf.read_bytes()


@pytest.mark.parametrize("suffix", [".elf", ".hex"])
def test_an_image_that_is_cut_or_damaged_gets_one_error(project, home, suffix):
    built = build_sketch(project.folder).image
    assert flash_contents(built) == flash_contents(built.with_suffix(".hex"))
    whole = built.with_suffix(suffix).read_bytes().rstrip(b"\r\n")
    file = home.folder / f"mine{suffix}"
    cuts = [whole[:size] for size in (*range(0, len(whole), len(whole) // 40), -1, -11)]
    for content in (
        *cuts,
        b"void setup() {}",
        whole.replace(b"0C94", b"0C95").replace(b"ELF", b""),
    ):
        file.write_bytes(content)
        for read in (build_sketch, read_program, read_symbols, flash_contents):
            with pytest.raises(BadImage):
                read(file)


def test_which_platform_builds(project, home):
    assert open_project(project.folder).uses_debian_tools
    project.write("platformio.ini", BARE.replace("uno", "leonardo"))
    unknown = open_project(project.folder)
    assert (unknown.model, unknown.uses_debian_tools) == ("leonardo", False)

    manifest = '{"type": "platform", "name": "atmelavr", "version": "5.1.0", "spec": %s}'
    for name in ("platform.json", ".piopm"):
        spec = '{"owner": "platformio", "name": "atmelavr"}'
        home.write(f".platformio/platforms/atmelavr/{name}", manifest % spec)
    for version, is_installed in (("", True), ("@^5", True), ("@4.0.0", False)):
        project.write("platformio.ini", BARE.replace("atmelavr", f"atmelavr{version}"))
        assert open_project(project.folder).uses_debian_tools != is_installed


def test_runs_at_once_get_their_own_images(project):
    project.write("src/main.cpp", MAIN)
    code = (
        "import pathlib, sys; from rig.build.sketch import build_sketch; "
        "print(build_sketch(pathlib.Path(sys.argv[1]), macros={'TEXT': sys.argv[2]}).image)"
    )

    def image(text):
        command = [sys.executable, "-c", code, project.folder, f'"{text}"']
        return Path(subprocess.check_output(command, text=True).strip())

    with ThreadPoolExecutor() as pool:
        one, two = pool.map(image, ["run one", "run two"])
    assert b"run one" in one.read_bytes()
    assert b"run two" in two.read_bytes()


def test_a_damaged_cache_heals(project, home):
    cache = home.folder / "the cache"
    good = build_sketch(project.folder)

    def truncate(path):
        path.write_bytes(path.read_bytes()[:20])

    def file_for_folder(path):
        shutil.rmtree(path)
        path.touch()

    def folder_for_file(path):
        path.unlink()
        (path / "inner").mkdir(parents=True)

    for damages in (
        {"images/*/*.elf": truncate, "images/*/*.hex": folder_for_file},
        {"**/*.o": truncate, "**/.sconsign*": truncate, "**/core": file_for_folder},
        {"**/mine/src": file_for_folder, "**/mine/*.hex": folder_for_file},
        {"**/record.json": truncate, "images": file_for_folder, "*/locks": file_for_folder},
    ):
        for pattern, damage in damages.items():
            assert [damage(path) for path in list(cache.glob(pattern))]
        healed = build_sketch(project.folder)
        assert holds(healed, "first")
        assert (healed.build_id, healed.sizes()) == (good.build_id, good.sizes())


@pytest.mark.parametrize(
    "trouble", ["kill -KILL $$", "echo 'error: No space left on device' >&2; exit 1"]
)
def test_a_killed_compiler_and_a_full_disk_are_the_benchs_fault(project, compiler, trouble):
    compiler(trouble)
    with pytest.raises(BenchError):
        build_sketch(project.folder)


def test_a_cache_that_cannot_be_made(project, home):
    notes = home.write("the cache", "notes")
    with pytest.raises(BenchError, match="TAGRIG_CACHE"):
        build_sketch(project.folder)
    assert notes.read_text() == "notes"


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_no_tool_outlives_the_rig(home, ending):
    fifo = home.folder / "held"
    os.mkfifo(fifo)
    code = (
        # Under nohup the signal would be ignored.
        "import signal, sys; signal.signal(signal.SIGHUP, signal.SIG_DFL); "
        "from rig.build.process import run_tool; run_tool(sys.argv[1:], 600)"
    )
    tool = ["sh", "-c", "sleep 0.2; sleep 60 >held & wait"]
    with started([sys.executable, "-c", code, *tool], home.folder) as rig, fifo.open() as held:
        rig.send_signal(ending)
        since = time.monotonic()
        # The end of the file comes when the tool's child is gone.
        assert held.read() == ""
        assert time.monotonic() - since < 50
