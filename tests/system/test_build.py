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

from rig.build.firmware import build
from rig.build.images import BadImage, flash_contents, read_program, read_symbols
from rig.build.libraries import Library
from rig.build.project import open_project
from rig.build.sketch import build_sketch, open_sketch
from rig.errors import BenchError, FirmwareError, UsageError
from rig.symbols.debug_info import DebugInfo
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


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def sketch(home, shared_cache, monkeypatch):
    """An empty sketch's folder. The core is compiled once for all of these."""
    monkeypatch.setenv("TAGRIG_CACHE", str(shared_cache))
    return User(home.folder / "Mine")


def says(text="TEXT"):
    return f"\nconst char *volatile said;\nvoid setup() {{ said = {text}; }}\nvoid loop() {{}}\n"


@pytest.mark.parametrize(
    "unused",
    [
        "//#include <NetENC.h>",
        "/*\n#include <NetENC.h>\n*/",
        "#ifdef ESP32\n#include <NetENC.h>\n#include <WiFi.h>\n#endif",
        "#include <Config.h>\n#if !IS_WIZNET()\n#include <NetENC.h>\n#endif",
    ],
    ids=["comment", "block", "false", "false by a library"],
)
def test_an_include_that_is_not_compiled_chooses_no_library(sketch, home, unused):
    home.write("Arduino/libraries/Config/Config.h", "#define IS_WIZNET() 1")
    home.write("Arduino/libraries/Net/Net.h", '#define TEXT "wiznet"')
    home.write("Arduino/libraries/NetENC/Net.h", '#define TEXT "enc"')
    home.write("Arduino/libraries/NetENC/NetENC.h", "")
    sketch.write("Mine.ino", f"{unused}\n#include <Net.h>{says()}")
    assert holds(build_sketch(sketch.folder), "wiznet")
    sketch.write("Mine.ino", f"#include <NetENC.h>\n#include <Net.h>{says()}")
    assert holds(build_sketch(sketch.folder), "enc")


def test_a_projects_flags_choose_its_libraries(project, home):
    home.write("Arduino/libraries/Net/Net.h", '#define TEXT "wiznet"')
    home.write("Arduino/libraries/NetENC/Net.h", '#define TEXT "enc"')
    home.write("Arduino/libraries/NetENC/NetENC.h", "")
    project.write("platformio.ini", f"{BARE}build_flags = -D WIZNET\n")
    includes = "#ifndef WIZNET\n#include <NetENC.h>\n#endif\n#include <Net.h>"
    project.write("src/main.cpp", f"{includes}\n{MAIN}")
    assert holds(build_sketch(project.folder), "wiznet")


def test_the_library_that_the_ide_prefers_wins(sketch, home):
    sketch.write("Mine.ino", f'#include "Net.h"{says()}')
    # Each is preferred to those before it.
    for folder, properties in (
        ("Arduino/libraries/Esp", "name=Net\narchitectures=esp32"),
        ("Arduino/libraries/Other", "name=Other"),
        ("Arduino/libraries/MyNet", "name=MyNet"),
        ("Arduino/libraries/Net-master", "name=Mine"),
        ("Arduino/libraries/Unzipped", "name=Net"),
        ("libraries/Net", "name=Net\narchitectures=avr"),
        (".arduino15/libraries/Net", "name=Net"),
        ("Arduino/libraries/Net", "name=Net"),
        ("Mine", ""),
    ):
        home.write(f"{folder}/library.properties", properties)
        home.write(f"{folder}/Net.h", f'#define TEXT "from {folder}"')
        assert holds(build_sketch(sketch.folder), f"from {folder}")


@pytest.fixture
def layouts(sketch, home):
    """A sketch whose image depends on the order of its tabs and on each rule of a library."""
    starts = 'static struct {0} {{ {0}() {{ Serial.print("{0}"); }} }} its{0};\n'.format
    for name, text in {
        "Old/Old.h": "void old();",
        "Old/Old.cpp": '#include "Old.h"\n#include "pins.h"\nvoid old() { pins(); }',
        "Old/utility/pins.h": "void pins();",
        "Old/utility/pins.cpp": f"#include <Arduino.h>\nvoid pins() {{}}\n{starts('Utility')}",
        "Old/utility/deeper/not.cpp": "#error not compiled",
        "Old/tools/not.cpp": "#include <Packed.h>\n#error not compiled",
        "Packed/library.properties": "name=Packed\ndot_a_linkage=true",
        "Packed/src/Packed.h": "void a(), b();",
        "Packed/src/a.cpp": "void a() {}",
        "Packed/src/in/b.cpp": "void b() {}",
        "Packed/src/unused.cpp": f"#include <Arduino.h>\n{starts('Unused')}",
        "Packed/not.cpp": "#error not compiled",
    }.items():
        manifest = "\nversion=1\nauthor=a\nmaintainer=a\nsentence=a\nparagraph=a\nurl=a"
        home.write(f"Arduino/libraries/{name}", text + manifest * name.endswith("ties"))
    sketch.write("Mine.ino", "#include <Old.h>\n#include <Packed.h>\nvoid loop() {}")
    sketch.write("Zoo.ino", '#define TEXT "capitals first"')
    sketch.write("a.ino", "void setup() { old(); a(); b(); Serial.print(TEXT); }")
    sketch.write("Early.cpp", f"#include <Arduino.h>\n{starts('Early')}")
    sketch.write("late.cpp", f"#include <Arduino.h>\n{starts('Late')}")
    return sketch.folder


def test_tabs_and_libraries_are_built_by_the_specifications(layouts):
    firmware = build_sketch(layouts)
    assert holds(firmware, "capitals first", "Utility", "Early", "Late")
    assert not holds(firmware, "Unused")


@pytest.mark.skipif(not shutil.which("arduino-builder"), reason="needs arduino-builder")
def test_the_image_equals_that_of_arduinos_builder(layouts, home, monkeypatch):
    # That builder is older than arduino-cli, and sorts a folder's files by language first.
    by_name, languages = Library.sources.fget, [".S", ".c", ".cpp"]

    def by_language(library):
        return sorted(by_name(library), key=lambda f: (f.parent, languages.index(f.suffix)))

    monkeypatch.setattr(Library, "sources", property(by_language))
    (out := home.folder / "out").mkdir()
    command = ["arduino-builder", "-compile", "-fqbn=arduino:avr:uno", f"-build-path={out}"]
    command += ["-hardware=/usr/share/arduino/hardware", "-hardware=/usr/share/arduino-builder"]
    command += ["-tools=/usr/bin", f"-libraries={home.folder}/Arduino/libraries"]
    command += ["-prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=9", layouts / "Mine.ino"]
    subprocess.run(command, check=True)
    assert flash_contents(build_sketch(layouts).image) == flash_contents(out / "Mine.ino.hex")


def test_a_header_is_found_in_any_case_as_on_windows(sketch, home):
    home.write("Arduino/libraries/Net/Net.h", '#define TEXT "found"')
    sketch.write("Own.h", "")
    includes = '#include <String.h>\n#include "arduino.h"\n#include "own.h"\n#include <NET.h>'
    sketch.write("Mine.ino", includes + says())
    assert holds(build_sketch(sketch.folder), "found")


def test_malloc_leaves_the_stack_as_much_as_in_the_ide(project):
    project.write("src/main.cpp", "#include <stdlib.h>\nint main() { return (int)malloc(9); }")
    image = build(open_project(project.folder)).image
    at = read_symbols(image).library
    offset = at["__data_load_start"] + at["__malloc_margin"] - at["__data_start"]
    for file in (image, image.with_suffix(".hex")):
        assert flash_contents(file)[offset : offset + 2] == bytes([128, 0])


def test_sketch_yaml_names_the_board_and_the_libraries(sketch, home):
    for version in "12":
        folder = f".arduino15/internal/Net_{version}_ab/Net"
        home.write(f"{folder}/library.properties", f"name=Net\nversion={version}.0")
        home.write(f"{folder}/Net.h", f'#define TEXT "net {version}"')
    home.write("Arduino/libraries/Net/Net.h", '#define TEXT "sketchbook"')
    home.write("own/Net.h", '#define TEXT "own"')
    sketch.write("Mine.ino", f"#include <Net.h>{says()}")
    sketch.write("sketch.yaml", "default_fqbn: 'arduino:avr:nano:cpu=atmega328old' # mine")
    assert open_sketch(sketch.folder).model == "nano-old"
    assert open_sketch(sketch.folder, "mega").model == "mega"
    profile = "default_profile: p\nprofiles:\n  p:\n    fqbn: arduino:avr:uno\n    libraries: [%s]"
    for entry, text in (("Net (2.0)", "net 2"), ("dir: ../own", "own"), ("", "sketchbook")):
        sketch.write("sketch.yaml", profile % entry)
        assert holds(build_sketch(sketch.folder), text)
    for text in (
        *(profile % entry for entry in ("Net (3.0)", "dir: nowhere", "[a]")),
        *(
            "default_fqbn: esp32:esp32:esp32",
            "default_fqbn: [a]",
            "default_profile: p",
            "a: [",
            "a",
        ),
    ):
        sketch.write("sketch.yaml", text)
        with pytest.raises(UsageError, match=r"sketch\.yaml"):
            build_sketch(sketch.folder)


def test_only_what_an_edit_touches_is_compiled_again(sketch, compiler):
    sketch.write("Mine.ino", f'#include "text.h"{says("TEXT SERVER")}')
    sketch.write("other.cpp", "int other;")
    header = sketch.write("text.h", '#define TEXT "old "')
    first, second = (build_sketch(sketch.folder, macros={"SERVER": f'"{s}"'}) for s in "ab")
    assert holds(first, "old a")
    assert holds(second, "old b")
    assert build_sketch(sketch.folder, macros={"SERVER": '"a"'}, say=pytest.fail) == first

    save_once = f"""echo '#define TEXT "new "' >'{header}'; : >~/bin/before"""
    compiler(f'{COMPILER} "$@"; {save_once}; exit')
    assert holds(build_sketch(sketch.folder, macros={"SERVER": '"c"'}), "new c")
    assert compiler() == {"sketch"}
    assert holds(first, "old a")


def test_a_sketchs_damaged_steps_are_made_again(sketch, shared_cache):
    sketch.write("Mine.ino", says('"whole"'))
    good = build_sketch(sketch.folder)
    for pattern in ("*/sketch.ino.*", "*/all.a", "*/firmware.*", "*/rule"):
        assert [file.write_bytes(b"x") for file in shared_cache.glob(f"steps/{pattern}")]
    assert flash_contents(build_sketch(sketch.folder).image) == flash_contents(good.image)


@pytest.mark.parametrize(
    ("text", "error", "names"),
    [
        ("\n#include <Nowhere.h>\n#error lacks it", UsageError, "Mine.ino:2 includes Nowhere.h"),
        (says("unknown"), FirmwareError, r"Mine.ino:3:\d+: error"),
        ("void f();" + says('(f(), "")'), FirmwareError, "undefined reference"),
        ("char big[2100];" + says("big"), FirmwareError, "RAM"),
        ("const char a[32200] PROGMEM = {1};" + says("a"), FirmwareError, "flash"),
    ],
    ids=["header", "compiler", "linker", "ram", "flash"],
)
def test_a_sketchs_mistakes_are_named(sketch, text, error, names):
    sketch.write("Mine.ino", text)
    with pytest.raises(error, match=names):
        build_sketch(sketch.folder)


def test_inlined_code_keeps_its_lines(sketch):
    tab = sketch.write(
        "Mine.ino",
        """void setup() {
          fetch(PINB);
        }
        void loop() { DDRD = 1; }
        void fetch(byte n) {
          if (n == 3)
            PORTB = 7;
          PORTC = n;
        }""",
    )
    info = DebugInfo(build_sketch(sketch.folder).elf, sketch.folder)
    functions = {
        tuple(line)[-1]: info.frames_at(address)[-1].function
        for address, line in info.lines.items()
        if str(line[0]) == str(tab)
    }
    assert functions == {2: "setup", 4: "loop", 6: "fetch", 7: "fetch", 8: "fetch"}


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
def test_a_killed_compiler_and_a_full_disk_are_the_benchs_fault(project, home, compiler, trouble):
    compiler(trouble)
    for folder in (project.folder, home.write("Mine/Mine.ino", "")):
        with pytest.raises(BenchError):
            build_sketch(folder)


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
