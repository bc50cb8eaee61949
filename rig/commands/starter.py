"""`init`: a new project to start from, or the settings, test and CI for a sketch that exists."""

import importlib.metadata
import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import click
import jinja2

from rig import options
from rig.atomic import write_atomically
from rig.build.libraries import DEBIAN_ARDUINO, Library
from rig.build.pio.sources import gather
from rig.build.project import Project
from rig.build.sketch import VIRTUAL_AIM, build_sketch
from rig.commands.parameters import shared
from rig.console import Console
from rig.errors import UsageError
from rig.pages import printable
from rig.paths import bundled
from rig.settings import load_settings
from rig.settings.file import find_settings_file

_FIRMWARE = {"arduino": ".", "fixtures/pages": "pages", "fixtures/starter/firmware": "."}
_SKETCH = {
    "library/TagRig": "lib/TagRig",
    "library/TagRig/examples/SavePage": "src",
    "fixtures/starter/library": ".",
}
_TEST = "tests/test_tagrig.py"
_TEMPLATES = {
    "tagrig.toml": "settings.toml",
    _TEST: "test.py.txt",
    ".github/workflows/tagrig.yml": "pull-request.yml",
    ".github/workflows/tagrig-nightly.yml": "nightly.yml",
    "deploy/tagrig-nightly.service": "nightly.service",
    "deploy/tagrig-nightly.timer": "nightly.timer",
}
_IGNORED = ("/nightly/", "/tagrig-results/", "__pycache__/", ".pytest_cache/")
SYSTEM_PACKAGES = (
    "python3 python3-venv gcc-avr avr-libc binutils-avr arduino-core-avr avrdude "
    "gcc libc6-dev libsimavr-dev libelf-dev dosfstools mtools"
)
_SAVED = [o for o in options.ALL if o.name in ("board", "env", "shield", "output", "expect")]


@click.command()
@click.argument("folder", metavar="[DIR]", type=Path, required=False)
@click.option("--library", is_flag=True, help="Start from a small sketch with the TagRig library.")
@click.option("--sketch", metavar="PATH", type=Path, help="Set up the repository of this sketch.")
@click.option("--page", metavar="FILE", type=Path, help="A page that the sketch understands.")
@click.option(
    "--install-from",
    metavar="URL|PATH",
    help="Where the workflows get tagrig: a git URL, a wheel or a folder. By default, as pip did.",
)
@shared(*_SAVED)
def init(
    folder: Path | None,
    library: bool,
    sketch: Path | None,
    page: Path | None,
    install_from: str | None,
    **given: Any,
) -> None:
    """Set up tests and CI for your sketch, or start a new project.

    With --sketch, the files go into DIR, by default the sketch's git repository, and none is
    overwritten. Without it, an empty DIR gets the bundled firmware, pages and a test.
    """
    saved = {key: value for key, value in given.items() if value}
    if sketch and library:
        raise UsageError("give either --sketch, for a sketch that you have, or --library")
    if sketch:
        _set_up(sketch, folder, page, install_from, saved)
    elif not folder or page or install_from or saved:
        raise UsageError("give --sketch PATH for a sketch that you have, or only a new DIR")
    else:
        _copy_starter(folder, library)
        click.echo(f"{folder} is ready: edit src/, and run pytest there")
        if library:
            click.echo(
                "It needs Arduino's Ethernet and SD libraries, from the IDE or `pio pkg install`"
            )


def _copy_starter(folder: Path, with_library: bool) -> None:
    try:
        if folder.exists() and any(path.name != ".git" for path in folder.iterdir()):
            raise UsageError(
                f"{folder} is not empty; give a new or an empty folder, or use --sketch"
            )
        for source, target in (_SKETCH if with_library else _FIRMWARE).items():
            shutil.copytree(
                bundled(source),
                folder / target,
                ignore=shutil.ignore_patterns(".pio", "__pycache__"),
                # Not the modes: an installed copy may be read-only.
                copy_function=shutil.copyfile,
                dirs_exist_ok=True,
            )
    except OSError as error:
        raise UsageError(f"cannot fill {folder}: {error}") from error


def _set_up(
    sketch: Path, root: Path | None, page: Path | None, source: str | None, saved: dict[str, str]
) -> None:
    """All is checked before the first file is written."""
    say, sketch = Console().say, sketch.resolve()
    if not sketch.exists():
        raise UsageError(f"there is no sketch at {sketch}")
    if page and not page.is_file():
        raise UsageError(f"there is no page at {page}")
    root = root.resolve() if root else _repository_of(sketch)
    values = {"sketch": _inside(root, sketch), **saved}
    if page:
        values["pages"] = _inside(root, page.resolve())
    existing = find_settings_file(root)
    has_settings = bool(existing and existing.path.parent == root)
    if existing and has_settings:
        _require_same(existing.path, existing.values, values)
    is_source_given = bool(source)
    source = _install_source(source, root)
    settings = load_settings({"sketch": sketch, **saved}, root)
    project = build_sketch(
        sketch, model=settings.board, environment=settings.env, macros=VIRTUAL_AIM, say=say
    ).project
    libraries, sketchbook, advice = _libraries(project, root)
    workflows = (name for name in _TEMPLATES if name.endswith(".yml"))
    if is_source_given and (kept := [name for name in workflows if os.path.lexists(root / name)]):
        advice.append(
            f"--install-from changes nothing in {' and '.join(kept)}; set RIG_SOURCE there to "
            f"{source}"
        )
    if Path(source).is_absolute():
        advice.append(
            f"the workflows install tagrig from {source}, which a runner of GitHub's does not "
            "have; set RIG_SOURCE in them to a git+https:// URL"
        )
    texts = _rendered(
        settings=values,
        page=values.get("pages"),
        source=source,
        libraries=libraries,
        sketchbook=sketchbook,
        has_lib_deps=bool(project.options.get("lib_deps")),
        name=re.sub(r"[^\w.-]+", "-", root.name, flags=re.ASCII),
        packages=SYSTEM_PACKAGES,
        # The workflows and the night run the survey themselves.
        own_tests=f"{_TEST} --deselect {_TEST}::test_survey",
    )
    if has_settings:
        del texts["tagrig.toml"]
    _write(root, texts)
    for line in advice:
        say(printable(line))
    first_step = shlex.join(["tagrig", "survey", *([values["pages"]] if page else [])])
    click.echo(printable(f"Next, in {root}: {first_step}"))


def _repository_of(sketch: Path) -> Path:
    folder = sketch if sketch.is_dir() else sketch.parent
    # Some keep their whole home folder in git.
    above = (each for each in (folder, *folder.parents) if each != Path.home().resolve())
    return next((each for each in above if (each / ".git").exists()), folder)


def _inside(root: Path, path: Path) -> str:
    if not path.is_relative_to(root):
        raise UsageError(f"{path} is not in {root}, so a workflow would not find it")
    relative = _plain(str(path.relative_to(root)))
    return f"./{relative}" if relative.startswith("-") else relative


def _plain(text: str) -> str:
    """GitHub evaluates ${{ }} anywhere in a workflow, whatever quotes it."""
    if not text.isprintable() or "${{" in text:
        raise UsageError(f"{text!a} cannot be written into a workflow; rename it")
    return text


def _require_same(file: Path, existing: Mapping[str, Any], wanted: Mapping[str, str]) -> None:
    """Or else the workflows would pass on other firmware."""
    for key, value in wanted.items():
        is_path = key == "sketch" and isinstance(existing.get(key), str)
        is_same = is_path and (file.parent / existing[key]).resolve() == file.parent / value
        if key != "pages" and not is_same and existing.get(key) != value:
            raise UsageError(f"{file} is kept, so set {key} = {_quoted(value)} there first")


def _install_source(given: str | None, root: Path) -> str:
    """What pip is given. Never the bare name, which on PyPI may be anyone's."""
    source = given or _installed_from()
    if not source:
        raise UsageError("say where the workflows get tagrig: --install-from URL or PATH")
    source = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source)
    if not (url := re.match(r"(git\+)?(https|ssh|file)://([^/]*@)?", source)):
        path = Path(source).resolve()
        if not ((path / "rig/cli.py").is_file() or (path.is_file() and path.suffix == ".whl")):
            raise UsageError(
                f"--install-from {source}: give an https or ssh URL of tagrig's git repository, "
                "a checkout of it, or its wheel"
            )
        return f"./{_inside(root, path)}" if path.is_relative_to(root) else _plain(str(path))
    if url[3] and (url[2] != "ssh" or ":" in url[3]):
        raise UsageError("--install-from must hold no password or token: the workflows are shared")
    is_archive = urlsplit(source).path.endswith((".whl", ".tar.gz", ".zip"))
    return _plain(source if url[1] or is_archive else f"git+{source}")


def _installed_from() -> str | None:
    record = importlib.metadata.distribution("tagrig").read_text("direct_url.json")
    origin = json.loads(record or "{}")
    url: str | None = origin.get("url")
    if url and "vcs_info" in origin:
        return f"git+{url}@{origin['vcs_info']['commit_id']}"
    return unquote(urlsplit(url).path) if url and url.startswith("file:") else url


def _libraries(project: Project, root: Path) -> tuple[list[str], str | None, list[str]]:
    """Those for arduino-cli to install, a sketchbook in the repository, and advice on the rest."""
    to_install, sketchbook, advice = [], None, []
    beside = project.folder.parent / "libraries"
    own = (*project.library_folders, DEBIAN_ARDUINO / "libraries", bundled("library"))
    is_image = bool(project.sketch_files) and project.sketch_files[0].suffix in (".elf", ".hex")
    for library in map(Library, [] if is_image else gather(project).libraries):
        folder = library.folder
        wanted = f"{library.name}@{library.properties.get('version', '')}"
        if folder.parent in own:
            continue
        if folder.is_relative_to(root):
            if folder.parent != beside and folder not in project.linked_libraries:
                sketchbook = _inside(root, folder.parents[1])
        elif re.fullmatch(r"\w[\w .-]*@\d[\w.+-]*", wanted, re.ASCII):
            to_install.append(wanted)
        else:
            advice.append(
                f"the workflows cannot install {folder}, which has no name and version; put it "
                "into the repository, in a folder `libraries` beside the sketch's folder"
            )
    return to_install, sketchbook, advice


def _quoted(text: str) -> str:
    """A string for TOML, YAML and Python alike."""
    return json.dumps(text, ensure_ascii=False)


def _rendered(**values: object) -> dict[str, str]:
    # The usual braces are GitHub's here.
    templates = jinja2.Environment(
        *("<%", "%>", "<<", ">>"),
        loader=jinja2.FileSystemLoader(bundled("fixtures/starter/sketch")),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"quoted": _quoted, "shell": shlex.quote}
    return {file: templates.get_template(name).render(values) for file, name in _TEMPLATES.items()}


def _write(root: Path, texts: Mapping[str, str]) -> None:
    try:
        for name, text in texts.items():
            if os.path.lexists(path := root / name):
                click.echo(f"kept   {name}")
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text)
            click.echo(f"wrote  {name}")
        ignore = root / ".gitignore"
        old = ignore.read_bytes() if ignore.exists() else b""
        if new := [line for line in map(str.encode, _IGNORED) if line not in old.splitlines()]:
            end = b"\r\n" if b"\r\n" in old else b"\n"
            gap = end if old and not old.endswith(b"\n") else b""
            write_atomically(ignore, old + gap + end.join([*new, b""]))
            click.echo(f"{'added to' if old else 'wrote '} .gitignore")
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from error
