"""What a sketch meets around the processor. Gadget/ obeys the lines that are typed to it."""

import socket
from pathlib import Path

import pytest

from rig.build.models import VIRTUAL_SERVER
from rig.build.sketch import build_sketch
from rig.virtual import PinChange, VirtualBoard

pytestmark = pytest.mark.timeout(180)
HERE = Path(__file__).parent
FIXED = "fixed 10.0.0.9 10.0.0.1 10.0.0.1 255.255.255.0"


@pytest.fixture(scope="module")
def elf():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARDUINO_DIRECTORIES_USER", str(HERE.parent / "sketches" / "known"))
        return build_sketch(HERE / "Gadget", model="uno").elf


@pytest.fixture(scope="module")
def board(elf):
    with VirtualBoard(firmware=elf) as board:
        yield board


def run(board, *script, quirks=(), pins=(), seconds=60):
    """Types the lines and then halts; a number is the time for those that follow it."""
    typed, events, time, now = [], [], 0, 0
    for line in (*script, "halt"):
        if isinstance(line, str):
            typed.append((time, f"{line}\n".encode()))
            time += 0.01
        else:
            time = line
    board.set_quirks(*quirks)
    board.fresh_card()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        board.power_on(server.getsockname(), typed, pins) as stepper,
    ):
        while now < seconds and not data_of(events, "halt"):
            step = stepper(seconds, {})
            events, now = events + step.events, step.now
    return events


def data_of(events, kind):
    return [event.data.decode() for event in events if event.kind == kind]


def printed(events):
    return [int(word) for word in "".join(data_of(events, "serial")).split()]


def levels(events):
    return [(event.name, event.value) for event in events if event.kind == "pin"]


def test_a_file_changes_when_it_is_closed_or_removed(board):
    events = run(board, "card 4", "save 3", "save 600", "remove")
    changes = [(each.name, each.value, len(each.data)) for each in events if each.kind == "file"]
    assert changes == [("LOG.TXT", *each) for each in [(0, 0), (0, 3), (3, 600), (-1, 0)]]
    assert not levels(events)


def test_outputs_show_their_levels_and_duties_from_the_time_they_began(board):
    script = "mode 2 2", "mode 19 1", "set 19 1", 0.5, "pwm 9 64", 0.6, "pwm 5 51", 0.7, "set 19 0"
    events = run(board, *script, 0.8, "pwm 9 255", 0.9, "mode 13 1", "mode 4 1", "set 4 1")
    changes = sorted((each for each in events if each.kind == "pin"), key=lambda each: each.time)
    assert levels(changes) == [("A5", 1), ("9", 0.251), ("5", 0.2), ("A5", 0), ("9", 1)]
    assert [each.time for each in changes] == pytest.approx([0.02, 0.5, 0.6, 0.7, 0.8], abs=0.005)


def test_a_pin_that_toggles_fast_has_a_duty(board):
    assert levels(run(board, "tone 8", 1.5)) == [("8", pytest.approx(0.5, abs=0.02)), ("8", 0)]
    toggled = run(board, "mode 8 1", 0.1, "toggle", seconds=0.6)
    assert levels(toggled) == [("8", 0), ("8", pytest.approx(0.25, abs=0.01))]


def test_pin_4_is_an_output_for_a_sketch_without_a_card(board):
    events = run(board, "mode 4 1", "dhcp", 1, "set 4 1")
    assert (printed(events), levels(events)) == ([1], [("4", 0), ("4", 1)])
    assert all(each.is_forgiven for each in board.take_violations())


def test_a_display_shows_settled_screens_and_hides_its_pins(board):
    script = "mode 5 1", "lcd", 0.3, "set 5 1", "row 0 Temp  ", "row 1 21.5", 0.5, "row 3 ok"
    events = run(board, *script)
    assert data_of(events, "display") == ["Temp\n21.5", "Temp\n21.5\n\nok"]
    assert levels(events) == [("5", 0), ("5", 1)]


@pytest.mark.parametrize(
    ("script", "screen"),
    [
        (["backpack 39 Hello"], "Hello"),
        (["backpack 63 Hello"], "Hello"),
        (["wide Hello"], "\n Hello"),
        (["lcd", "redraw Hello"], "Hello"),
    ],
)
def test_other_displays(board, script, screen):
    events = run(board, *script, seconds=1)
    assert (data_of(events, "display"), levels(events)) == ([screen], [])


def test_analog_inputs_follow_their_quirk_unless_they_are_held(board):
    assert printed(run(board, "analog", quirks=["analog=high"])) == [1023]
    assert board.analog_inputs_read() == ["A3"]
    assert printed(run(board, "analog", quirks=["analog=100"])) == [100]
    held = [PinChange(0, "A3", 2.5)]
    assert printed(run(board, "analog", quirks=["analog=high"], pins=held)) == [511]
    run(board)
    assert board.analog_inputs_read() == []


def test_varying_inputs_have_another_length_after_each_connection(board):
    script = [each for n in range(4) for each in (1 + n / 10, "analog", "connect 80 10.0.0.2")]
    readings = printed(run(board, FIXED, *script, quirks=["analog=varying@3"]))[::2]
    assert {len(str(reading)) for reading in readings} == {1, 2, 3, 4}


def story(events):
    kinds = "dns", "connect", "refused", "close", "mistake"
    return " ".join(event.name or event.kind for event in events if event.kind in kinds)


def fixed(own="10.0.0.9", dns="10.0.0.1", gateway="10.0.0.1", mask="255.255.255.0"):
    return f"fixed {own} {dns} {gateway} {mask}"


@pytest.mark.parametrize(
    ("start", "host", "mistake", "value"),
    [
        (FIXED, "http://a.example/x", "scheme-in-host", "http://a.example/x"),
        (FIXED, "a/" + "x" * 64, "path-in-host", "a/xxx"),
        (FIXED, "a.example:80", "port-in-host", "a.example:80"),
        (FIXED, "a.example\r", "blank-in-host", r"a.example\r"),
        (FIXED, "10,0,0,2", "bad-host", "10,0,0,2"),
        (FIXED, "localhost", "bad-server-address", "localhost"),
        (FIXED, "127.0.0.1", "bad-server-address", "127.0.0.1"),
        (FIXED, "224.0.0.1", "bad-server-address", "224.0.0.1"),
        (FIXED, "10.0.0.9", "bad-server-address", "10.0.0.9"),
        (FIXED, "10.0.0.255", "bad-server-address", "10.0.0.255"),
        (fixed(dns="255.255.255.0"), "a.example", "bad-server-address", "255.255.255.0"),
        (fixed(own="0.0.0.0"), "10.0.0.2", "bad-own-address", "0.0.0.0"),
        (fixed(gateway="10.0.1.1"), "a.example", "bad-gateway", "10.0.1.1"),
        (fixed(gateway="10.0.0.9"), "9.9.9.9", "bad-gateway", "10.0.0.9"),
        (f"mac 1\n{FIXED}", "10.0.0.2", "multicast-mac", "01:AD:BE:EF:FE:ED"),
    ],
)
def test_the_network_refuses_a_mistake_and_names_it(board, start, host, mistake, value):
    events = run(board, start, 0.7, f"connect 80 {host}")
    assert story(events).split()[-2:] == [mistake, "refused"]
    assert value in data_of(events, "mistake")[0]
    assert printed(events) == [0]


@pytest.mark.parametrize(
    ("start", "host"),
    [
        ("dhcp", "my_host-1.example."),
        ("dhcp", "192.168.1.255"),
        (fixed(gateway="0.0.0.0"), "10.0.0.2"),
        (fixed(mask="255.255.0.0"), "10.0.0.255"),
        (fixed(mask="255.255.255.255"), "9.9.9.9"),
        (fixed(dns="8.8.8.8", gateway="10.0.0.254"), "a.example"),
    ],
)
@pytest.mark.parametrize("quirks", [(), ("gateway", "odd-offer")])
def test_what_works_on_real_networks_is_no_mistake(board, start, host, quirks):
    events = run(board, start, 0.7, f"connect 80 {host}", quirks=quirks)
    assert (story(events).removeprefix("dns "), printed(events)[-1]) == ("connect", 1)


def test_the_rigs_own_server_needs_a_gateway_only_under_the_quirk(board):
    script = fixed(gateway="0.0.0.0"), 0.7, f"connect 80 {VIRTUAL_SERVER}"
    assert story(run(board, *script)) == "connect"
    assert story(run(board, *script, quirks=["gateway"])) == "connect bad-gateway refused"


def test_plain_http_fails_on_port_443(board):
    events = run(board, FIXED, 0.7, "connect 443 10.0.0.2", "send GET / HTTP/1.0")
    assert story(events) == "connect http-to-443 refused"


def test_ntp_follows_board_time_and_udp_times_out_without_arp(board):
    _, first, _, second = printed(run(board, FIXED, 1, "ntp pool.example", 4, "ntp 9.9.9.9"))
    assert (first - 2_208_988_800, second - first) == (1_748_779_201, 3)
    events = run(board, FIXED, 1, "ntp 9.9.9.9", quirks=["no-arp"])
    assert printed(events) == [0]
    assert events[0].time == pytest.approx(1 + 1.8, abs=0.02)


@pytest.mark.parametrize(
    ("outage", "failure"),
    [
        ("cable@1s+1.5s,cable@2s+3s", "dns refused"),
        ("server@1s+4s", "dns connect refused"),
        ("dns@1s+4s", "dns refused dns"),
    ],
)
def test_an_outage_fails_the_attempts_in_it(board, outage, failure):
    script = FIXED, 0.7, "connect 80 a.example", "stop", 2, "connect 80 a.example"
    again = () if "dns" in outage else (5, "connect 80 a.example")
    events = run(board, *script, *again, quirks=[f"outage={outage}"])
    assert story(events).startswith(f"dns connect close {failure}")
    assert (story(events).split()[-1], printed(events)[-1]) == ("connect", 1)
    assert "outage" in board.injected()


def test_a_sketch_that_goes_on_without_dhcp_is_refused_but_not_blamed(board):
    script = "dhcp", "connect 80 9.9.9.9", 3, "dhcp", "connect 80 9.9.9.9"
    events = run(board, *script, quirks=["outage=dhcp@0s+3s"])
    assert (story(events), printed(events)) == ("connect refused connect", [0, 0, 1, 1])
    assert all(each.is_forgiven for each in board.take_violations())


def test_data_that_is_never_acknowledged_times_out(board):
    events = run(board, FIXED, "connect 80 9.9.9.9", 1, "send x", quirks=["outage=cable@0.9s+1h"])
    assert printed(events) == [1, 0]
    assert events[-1].time == pytest.approx(1 + 31.8, abs=0.1)


@pytest.mark.parametrize(
    ("script", "quirks", "told", "is_warned"),
    [
        (["dhcp"], [], "connect", True),
        (["dhcp"], ["strict-lease"], "connect lease-not-renewed refused", False),
        (["dhcp", 2, "maintain"], ["strict-lease"], "connect", False),
        (["dhcp", 2, "maintain"], ["strict-lease", "outage=dhcp@1s+1h"], "connect refused", False),
        ([FIXED], ["strict-lease"], "connect", False),
    ],
)
def test_a_lease_runs_out(board, script, quirks, told, is_warned):
    events = run(board, *script, 3, "connect 80 9.9.9.9", quirks=["lease=2", *quirks])
    assert story(events) == told
    assert ("lease-not-renewed" in {each.id for each in board.take_violations()}) == is_warned


@pytest.mark.parametrize(("quirk", "written"), [("card=no-room", 0), ("data-write-error", 599)])
def test_a_card_that_cannot_take_the_data(board, quirk, written):
    size = 600 if written else 2
    assert printed(run(board, "card 4", f"save {size}", quirks=[quirk])) == [1, written]


@pytest.mark.parametrize(
    ("script", "reason", "named"),
    [
        ([9], "serial", "--send"),
        (["button"], "pin", "--pin 2="),
        (["sensor"], "i2c", "0x76"),
        (["card 4", "load A.TXT"], "file", "--card-file"),
        (["card 8", 9], "card-select", "select 8"),
        (["card 10", 9], "card-select", "select 10"),
        (["select 5", "dhcp"], "chip-select", "select 5"),
        (["spi 1D 00"], "other-chip", "--shield"),
        (["mac 1", "dhcp"], "multicast-mac", "01:AD"),
        (["backpack 39 Hello"], "stopped", ""),
    ],
)
def test_why_no_request_came(board, script, reason, named):
    run(board, *script, seconds=2)
    found = board.why_no_request(HERE / "Gadget")
    assert (found.id, named in found.sentence) == (reason, True)
    assert "Gadget.ino:" in found.place.splitlines()[0]


@pytest.mark.parametrize(
    ("frame", "shield", "version"), [("00 39 00 00", "w5500", 4), ("0F 00 80 00", "w5100s", 0x51)]
)
def test_the_shield_is_the_one_that_the_driver_speaks_to(board, elf, frame, shield, version):
    assert (printed(run(board, f"spi {frame}"))[-1], board.shield) == (version, shield)
    # The stock library's probe for a W5500.
    assert (printed(run(board, "spi 00 00 04 80", "dhcp"))[-1], board.shield) == (1, "w5100")
    with VirtualBoard(shield="w5100", firmware=elf) as given:
        assert printed(run(given, f"spi {frame}"))[-1] != version
