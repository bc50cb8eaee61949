"""The ordinary board suite fails each broken firmware, as caught.toml says."""

import tomllib
from xml.etree import ElementTree

import pytest

from tests.mutants.variants import PATCHES, broken_project
from tests.samples import ROOT
from tests.system.standin import User

TABLES = tomllib.loads((ROOT / "tests/mutants/caught.toml").read_text())
CAUGHT_BY, OWN_TESTS = TABLES["by_the_suite"], TABLES["by_its_own_test"]


def test_the_tables_list_every_variant():
    assert sorted([*CAUGHT_BY, *OWN_TESTS]) == sorted(PATCHES)


@pytest.mark.parametrize("name", PATCHES)
def test_the_patch_applies(name, tmp_path):
    sources = broken_project(name, tmp_path / "broken") / "src"
    original = ROOT / "arduino/src"
    files = (path.relative_to(sources) for path in sources.rglob("*") if path.is_file())
    assert any((sources / f).read_bytes() != (original / f).read_bytes() for f in files)


def first_failure(name, folder, *options):
    """The test's name, and its message."""
    project, report = broken_project(name, folder / "broken"), folder / "junit.xml"
    options += ("--exitfirst", f"--tagrig-project={project}", f"--junitxml={report}")
    User(ROOT).pytest("tests/board", *options, TAGRIG_CACHE=folder / "cache")
    results = ElementTree.parse(report)
    cases = (results.find(f".//testcase[{kind}]") for kind in ("failure", "error"))
    failed = next((case for case in cases if case is not None), None)
    assert failed is not None, f"{name} survived"
    caught_by, message = failed.get("name"), "".join(failed.itertext())
    print(f"{name}: {caught_by}\n{message}")
    return caught_by, message


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", CAUGHT_BY)
def test_the_suite_catches(name, tmp_path):
    caught_by, message = first_failure(name, tmp_path)
    test, words = CAUGHT_BY[name]
    assert caught_by.startswith(test)
    assert words in message


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", OWN_TESTS)
def test_its_own_test_catches(name, tmp_path):
    _, message = first_failure(name, tmp_path, "-k", OWN_TESTS[name])
    # A variant that does not build would fail any test.
    assert "AssertionError" in message
