"""An Ethernet shield as awkward as real ones."""

import itertools

import pytest

from rig.case import Case
from rig.errors import BenchError
from rig.pages import page_from_bytes
from rig.server import parse_fault
from tests.board.plain_server import download
from tests.responses import OK
from tests.samples import numbered_page

pytestmark = pytest.mark.tagrig_virtual
PAGE = numbered_page(20_000)


@pytest.mark.parametrize(
    "quirk", ["slow-arp", "ring-start=7FF0", "ring-start=FFF0", "torn-size", "no-send-ok"]
)
def test_survived_at_the_first_attempt(tagrig, quirk):
    tagrig.virtual.set_quirks(quirk)
    result = tagrig.check(PAGE)
    assert (result.status, result.attempts) == ("ok", 1)
    assert quirk.partition("=")[0] in tagrig.virtual.injected()


@pytest.mark.tagrig_virtual("fin-with-data")
@pytest.mark.parametrize("faults", [[], ["no-length"], ["chunked"]], ids=str)
def test_last_data_and_fin_together(tagrig, faults):
    result = tagrig.check(PAGE, faults=faults)
    assert (result.body_bytes, result.attempts) == (len(PAGE), 1)
    assert "fin-with-data" in tagrig.virtual.injected()


@pytest.mark.parametrize("quirks", [[], ["rst-loses-data"]], ids=["kept", "lost"])
def test_reset_with_unread_data(tagrig, quirks):
    # The slow card keeps the ring full past the gap that comes before the reset.
    tagrig.virtual.set_quirks("busy=0.2", *quirks)
    result = tagrig.check(PAGE, faults="reset@50%")
    resumed_at = min(e["offset"] for e in result.timeline if e["attempt"] == 2 and e["offset"])
    assert result.status == "ok"
    assert resumed_at < len(PAGE) // 2
    assert tagrig.virtual.injected() == {"busy", *quirks}


@pytest.mark.parametrize(("quirk", "seconds"), [("slow-reset", 0.56), ("late-link", 2)])
def test_slow_start(tagrig, quirk, seconds):
    # The host's reset runs the bootloader first, which would hide the wait from the firmware.
    bootloader = {"uno": 1.4, "mega": 0.83}[tagrig.check(b"x").bench["board"]]
    tagrig.virtual.set_quirks(f"{quirk}={bootloader + seconds}")
    # A busy host may send its first request too late.
    for _ in range(10):
        tagrig.restart()
        assert tagrig.check(b"x").status == "ok"
        if tagrig.virtual.injected():
            break
    assert tagrig.virtual.injected() == {quirk}


@pytest.mark.parametrize(("quirk", "is_polled"), [("needs-gap", True), ("slow-soft-reset", False)])
def test_a_marginal_chip(tagrig, quirk, is_polled):
    tagrig.virtual.set_quirks(quirk)
    tagrig.restart()
    result = tagrig.check(PAGE)
    assert (result.chip_is_polled, bool(result.warnings)) == (is_polled, is_polled)
    assert tagrig.virtual.injected() == {quirk}
    tagrig.virtual.set_quirks()
    tagrig.restart()
    assert not tagrig.check(b"x").chip_is_polled


@pytest.mark.tagrig_virtual("late-link=33")
def test_dhcp_outlasts_a_switch_with_spanning_tree(tagrig, pytestconfig):
    if pytestconfig.getoption("tagrig_board_ip"):
        pytest.skip("the board has a fixed address")
    # A reset drops the link, and such a switch then blocks the port for 30 s.
    tagrig.restart()
    assert tagrig.check(b"x").status == "ok"


@pytest.mark.parametrize(("address", "late"), [("127.1.0.2/24", 33), ("10.20.30.40/8", 0)])
def test_a_fixed_address_outlasts_spanning_tree_and_uses_its_gateway(second_bench, address, late):
    with second_bench(quirk=[f"late-link={late}", "gateway"], board_ip=address) as bench:
        result = bench.run(Case(page_from_bytes(PAGE)))
        assert (result.passed, result.attempts) == (True, 1), result.explanation


def test_the_board_itself_waits_for_a_blocked_link(second_bench):
    """A check would hide this: the rig waits for the link too, and then asks again."""
    with second_bench(board_ip="127.1.0.2/24") as bench:
        bench.virtual.set_quirks("late-link=33")
        bench.restart()
        assert download(bench, f"{OK}\r\nx")[2] == b"x"
        assert bench.virtual.injected() == {"late-link"}


@pytest.mark.parametrize("shield", ["w5100", "w5100s", "w5500"])
def test_each_chip(second_bench, shield):
    quirks = ["gateway", "odd-offer", "other-clients", "ring-start=FFF0"]
    case = Case(page_from_bytes(PAGE), faults=(parse_fault("reset@50%"), parse_fault("redirect")))
    with second_bench(shield=shield, quirk=quirks) as bench:
        for more in ([], ["needs-gap"]):
            bench.virtual.set_quirks(*quirks, *more)
            bench.restart()
            result = bench.run(case)
            assert result.passed, result.explanation
            assert (result.attempts, result.chip_is_polled) == (2, bool(more))
        assert bench.client.ask("SET", MAC="02A4C6E8F91B") == {"CHIP": shield, "IP": "127.1.0.2"}
        assert bench.virtual.channel.call("mac_address").hex() == "02a4c6e8f91b"


@pytest.mark.parametrize("quirk", ["long-offer", "slow-dhcp=4", "slow-dhcp=9", "no-send-ok"])
def test_awkward_dhcp_server(tagrig, pytestconfig, quirk):
    if pytestconfig.getoption("tagrig_board_ip"):
        pytest.skip("the board has a fixed address")
    tagrig.virtual.set_quirks(quirk)
    tagrig.restart()
    assert tagrig.virtual.injected() == {quirk.partition("=")[0]}
    assert tagrig.check(b"x").status == "ok"


@pytest.mark.parametrize(("seconds", "attempts"), [(1, 1), (6, 3)])
def test_a_pulled_cable_is_survived(tagrig, seconds, attempts):
    tagrig.virtual.set_quirks(f"pull-cable={seconds}@9000")
    result = tagrig.check(PAGE, idle=2)
    assert (result.status, result.attempts) == ("ok", attempts)
    assert result.board_time > seconds
    assert tagrig.check(PAGE).board_time < 1


@pytest.mark.tagrig_virtual("pull-cable=1.5@400")
def test_a_new_connection_outlasts_a_short_outage(tagrig):
    result = tagrig.check(PAGE, faults=["status:503", "error-page"], attempts=2)
    assert (result.status, tagrig.virtual.injected()) == ("ok", {"pull-cable"})
    assert result.board_time > 1.5


@pytest.mark.tagrig_virtual("gateway")
def test_the_lease_leads_through_a_gateway(tagrig, pytestconfig):
    if pytestconfig.getoption("tagrig_board_ip"):
        pytest.skip("the board has a fixed address")
    tagrig.restart()
    assert tagrig.check(PAGE, faults="redirect:1").attempts == 1
    assert tagrig.virtual.injected() == {"gateway"}


def test_unreachable_is_not_slowed_once_the_link_has_carried_a_frame(tagrig):
    tagrig.restart()
    tagrig.check(b"x")
    tagrig.virtual.set_quirks("no-arp")
    result = tagrig.run(b"x", attempts=1)
    assert result.status == "unreachable"
    assert result.board_time < 2.5


@pytest.mark.tagrig_virtual("no-arp")
def test_unanswered_arp_has_a_name(tagrig):
    result = tagrig.run(PAGE, attempts=2)
    assert (result.verdict, result.status, result.attempts) == ("failed", "unreachable", 2)


@pytest.mark.tagrig_virtual("port-memory")
def test_source_ports_differ_across_resets_and_attempts(tagrig):
    for _ in range(2):
        tagrig.restart()
        assert tagrig.check(PAGE, faults="reset@50%").attempts == 2


@pytest.mark.parametrize("reading", ["00", "ff"])
def test_no_shield(tagrig, reading):
    tagrig.virtual.set_quirks(f"no-shield={reading}")
    assert (tagrig.run(b"x").verdict, tagrig.run(b"x").status) == ("error", "chip_fault")
    with pytest.raises(BenchError, match="no Ethernet chip answers"):
        tagrig.restart()


@pytest.mark.tagrig_virtual("no-dhcp")
def test_no_dhcp(tagrig, pytestconfig):
    if pytestconfig.getoption("tagrig_board_ip"):
        pytest.skip("the board has a fixed address")
    with pytest.raises(BenchError, match="give --board-ip"):
        tagrig.restart()


@pytest.mark.tagrig_virtual("lease=400")
def test_each_lease_is_renewed_at_half_time(tagrig, pytestconfig):
    if pytestconfig.getoption("tagrig_board_ip"):
        pytest.skip("the board has a fixed address")

    def renews_after(seconds):
        tagrig.check(b"x", faults=f"stall@0:{seconds}s", idle=seconds + 10)
        tagrig.virtual.set_quirks("lease=400")
        tagrig.check(b"x")
        return "lease" in tagrig.virtual.injected()

    tagrig.restart()
    assert [renews_after(seconds) for seconds in (150, 60, 150, 60)] == [False, True] * 2


@pytest.mark.tagrig_virtual("lease=4")
def test_a_lease_that_cannot_be_renewed_has_a_name(tagrig, pytestconfig):
    if pytestconfig.getoption("tagrig_board_ip"):
        pytest.skip("the board has a fixed address")
    tagrig.restart()
    tagrig.check(b"x", faults="stall@0:3s")
    tagrig.virtual.set_quirks("no-dhcp")
    assert tagrig.run(PAGE).status == "no_dhcp"


def test_no_ending_shows_in_the_next_download(tagrig):
    endings = {
        "unreachable": (["no-arp"], []),
        "refused": ([], ["refuse:60s"]),
        "cut": ([], ["reset@50%"]),
        "timeout": ([], ["hang@50%"]),
        "ok": ([], []),
    }
    tagrig.check(b"x")
    for pair in itertools.permutations(endings, 2):
        for status in pair:
            quirks, faults = endings[status]
            tagrig.virtual.set_quirks(*quirks)
            # The chip gives up ARP after 1.8 s, and the board must wait for that.
            assert tagrig.run(b"page", faults=faults, attempts=1, idle=3).status == status, pair


@pytest.mark.tagrig_virtual("fin-with-data")
def test_bytes_held_for_a_fin_are_not_held_through_a_hang(tagrig):
    result = tagrig.check(b"x" * 500, faults="hang@300/all", idle=0.5, attempts=1)
    assert (result.status, result.body_bytes) == ("timeout", 300)
