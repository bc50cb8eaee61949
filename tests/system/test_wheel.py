"""The wheel, installed away from the checkout, and a user's own firmware."""

import shutil
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from rig.paths import bundled
from tests.system.standin import User, run

FIVE_LINES = """
def test_bold(tagrig):
    result = tagrig.check(b"<b>x</b>", rate="2k")
    assert result.codes == b"\\x11x\\x12"
    import rig
    assert "site-packages" in rig.__file__
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("wheel"))
    [path] = WheelBuilder(str(bundled(""))).build(directory=folder, versions=["standard"])
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The `bin` of an environment that has the wheel, and borrows our dependencies."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run([*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel], folder).expect(0)
    # A folder named in a .pth file has its own .pth files ignored: the checkout stays unseen.
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    return folder / "bin"


def test_a_git_url_gives_the_same_files(wheel, tmp_path):
    # A repository of its own, so that this tests the files as they are and not the last commit.
    source = tmp_path / "source"
    for name in ("rig", "arduino", "library", "fixtures"):
        shutil.copytree(bundled(name), source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(bundled(name), source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--message=All"]):
        run([*git, *step], source, GIT_CONFIG_GLOBAL="/dev/null").expect(0)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    url = f"git+{source.as_uri()}"
    run([sys.executable, "-m", "pip", "wheel", *offline, url], tmp_path).expect(0)
    [from_git] = tmp_path.glob("*.whl")
    with ZipFile(from_git) as theirs, ZipFile(wheel) as ours:
        assert sorted(theirs.namelist()) == sorted(ours.namelist())


def test_the_command_and_a_five_line_test(installed, tmp_path):
    outcome = run([installed / "tagrig", "check", "--rate=max"], tmp_path)
    outcome.expect(0, f"{len(list(bundled('fixtures/pages').glob('*.html')))} passed")
    User(tmp_path).write("test_mine.py", FIVE_LINES)
    run([installed / "python", "-m", "pytest"], tmp_path).expect(0, "1 passed")


def test_a_starter_project_is_the_users_own(installed, tmp_path):
    tagrig, pytest_ = [installed / "tagrig"], [installed / "python", "-m", "pytest"]
    mine = tmp_path / "my firmware"
    run([*tagrig, "init", mine], tmp_path).expect(0)
    run([*tagrig, "init", mine], tmp_path).expect(2, "is not empty")
    with (mine / "platformio.ini").open("a") as ini:
        ini.write("\n[env:mine]\nextends = debian\nboard = uno\nbuild_flags = -DMINE\n")

    outcome = run([*pytest_, "--tagrig-env=mine", "-k", "hello or halfway"], mine)
    outcome.expect(0, f"building mine in {mine}", "flashing build", "4 passed")

    (mine / "src/broken.cpp").write_text("#ifdef MINE\n#error only in mine\n#endif\n")
    User(tmp_path).write("test_mine.py", FIVE_LINES)
    options = ["test_mine.py", f"--tagrig-project={mine}", "--tagrig-env=mine"]
    run([*pytest_, *options], tmp_path).expect(1, "only in mine", "1 error")
    run([*tagrig, "build", "--project", tmp_path], tmp_path).expect(2, "no platformio.ini")


def test_a_starter_project_can_print(tmp_path):
    user = User(tmp_path)
    user.tagrig("init", "mine").expect(0)
    source = tmp_path / "mine/src/main.cpp"
    start = "  console::report_progress();\n"
    source.write_text(source.read_text().replace(start, f'Serial.println(F("my words"));{start}'))
    user.write("page.html", "x")
    user.tagrig("check", "page.html", "--project=mine", "--rate=max", "--artifacts=kept").expect(0)
    [prints] = tmp_path.glob("kept/*/prints.txt")
    assert prints.read_bytes() == b"my words\r\n"
