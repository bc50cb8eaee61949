"""Whose fault a failure is said to be, and whether its replay fails in the same way."""

import re
import shlex

import pytest

from rig.codes import format_codes
from tests.mutants.variants import edited_project
from tests.system.standin import User

pytestmark = pytest.mark.timeout(300)


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    user.write("page.html", "<p>one <b>two</b> three</p>")
    return user


def check(user, *options):
    return user.tagrig("check", "page.html", "--rate=max", *options)


def replay(user, outcome):
    lines = re.findall("^replay: tagrig (.*)", outcome.output, re.MULTILINE)
    return user.tagrig(*shlex.split(lines[-1]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--quirk=no-arp", "quirk: no-arp"),
        ("--quirk=late-link=99 --board-ip=127.0.0.2/8", "late-link"),
    ],
)
def test_a_dead_network_is_not_the_firmwares_fault(user, options, words):
    assert "cause is the firmware" not in check(user, *options.split()).expect(3, words).output


@pytest.mark.parametrize(
    ("file", "old", "new", "options", "words"),
    [
        ("main.cpp", "  uart::begin();\n", "  for (;;) delay(9);\n", [], ["silent", "main.cpp:"]),
        (
            "main.cpp",
            "if (!has_address) return Status::kBadRequest;",
            "return Status::kBadFilesystem;",
            [],
            ["no FAT16"],
        ),
        (
            "net/dhcp.cpp",
            "(option = take()) != kEnd;",
            "(option = take()) != kEnd && cursor < 500;",
            ["--quirk=long-offer"],
            ["no_dhcp", "long-offer"],
        ),
    ],
)
def test_firmware_that_is_broken_from_its_start_cannot_blame_the_virtual_bench(
    user, file, old, new, options, words
):
    project = edited_project(user.folder / "mine", f"src/{file}", old, new)
    outcome = check(user, "--project", project, *options)
    assert "cable" not in outcome.expect(1, "the cause is in the firmware", *words).output


def test_a_floating_card_select_is_named(user):
    project = edited_project(
        user.folder / "mine", "src/base/spi.cpp", "CARD_SELECT_DDR |= _BV(CARD_SELECT_BIT);", ""
    )
    check(user, "--project", project).expect(1, "floats")


def test_a_quirk_is_kept_for_the_check_and_its_replay(user):
    failure = check(user, "--quirk=reset=1").expect(1, "FAILED page.html", "reset by itself")
    replay(user, failure).expect(1, "FAILED page.html", "reset by itself")


def test_a_replay_overrides_the_settings_file_as_the_run_did(user):
    user.write("tagrig.toml", "idle = 60\nattempts = 9\nmust-succeed = true")
    options = ["--fault=stall@5:20s/all", "--idle=10", "--attempts=4", "--fault=ignore-range"]
    failure = check(user, *options).expect(1, "gave up")
    replay(user, failure).expect(1, "gave up")


def test_the_users_own_codes_judge_the_mismatch_and_the_shrinking(user):
    user.write("page.CODES", format_codes(b"one two three\x0e"))
    failure = check(user, "--shrink").expect(1, "the codes differ at byte 0", "page.CODES")
    assert "shrunk to" in failure.output
    replay(user, failure).expect(1, "the codes differ")


def test_a_short_length_is_judged_and_shrunk_by_what_was_delivered(user):
    old, new = (
        "headers.is_chunked ? 0 : headers.length;",
        "headers.is_chunked ? 0 : headers.length + (headers.length == 20);",
    )
    project = edited_project(user.folder / "mine", "src/download/exchange.cpp", old, new)
    user.write("page.html", "a" * 30)
    outcome = check(user, "--project", project, "--fault=length:-10", "--shrink")
    outcome.expect(1, "expected 20 bytes, got 21", "shrunk to")
    replay(user, outcome).expect(1)
