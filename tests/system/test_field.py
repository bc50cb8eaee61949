"""From the field to a test: a real capture, and a slow network, on the virtual board."""

import dpkt
import pytest

from rig.bench import Bench
from rig.case import load_case
from rig.console import QuietConsole
from rig.settings import load_settings
from tests.samples import ROOT, numbered_page
from tests.system.standin import User
from tests.unit.test_recorded_replies import played
from tests.unit.test_server_clients import GET

# By tcpdump on loopback: nginx 1.22 redirects curl, and sends a chunked page at 2 kB/s.
CAPTURE, PORT = ROOT / "tests/data/nginx.pcap", 18080
LOGGER = ["--sketch", ROOT / "examples/Logger"]


def captured_reply():
    """The page's packets and their times, read without the code under test."""
    with CAPTURE.open("rb") as file:
        segments = [(at, dpkt.ethernet.Ethernet(f).data.data) for at, f in dpkt.pcap.Reader(file)]
    sent = [(at, tcp.data) for at, tcp in segments if tcp.sport == PORT and tcp.data]
    return sent[1:]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("field"))
    user.tagrig("record", CAPTURE, "-o", "field.case").expect(0, "HTTP 302", "HTTP 200")
    return user.folder / "field.case"


def test_a_capture_replays_byte_for_byte_with_its_pauses(saved):
    case, (times, packets) = load_case(saved), zip(*captured_reply(), strict=True)
    assert case.page.body == numbered_page(6000)
    masked = b"".join(packets).replace(b"nginx/1.22.1", b"x" * 12)
    assert played(case, GET, GET.replace(b"/any?a=1", b"/xxxx.html"))[1] == masked
    with Bench(load_settings({"port": "virtual"}, saved.parent), QuietConsole()) as bench:
        result = bench.run(case)
    assert result.passed
    sent = [entry["time"] for entry in result.timeline if entry["event"] in ("head", "write")]
    assert [at - sent[1] for at in sent[1:]] == pytest.approx(
        [at - times[0] for at in times], abs=0.02
    )


def test_a_recording_runs_from_pytest(saved):
    user = User(saved.parent)
    user.write("test_mine.py", "def test_page(tagrig, tagrig_case):\n    tagrig.check(tagrig_case)")
    user.pytest("--tagrig-pages=field.case", "--tagrig-port=virtual").expect(0, "1 passed")


@pytest.mark.timeout(300)
def test_a_sketch_that_ends_at_an_empty_buffer_needs_only_one_pause(tmp_path):
    user = User(tmp_path)
    user.write("list.html", numbered_page(6000).decode())
    check = ["check", "list.html", "--rate=max", *LOGGER]
    user.tagrig(*check).expect(0)
    user.tagrig(*check, "--network=fast-3g", "--shrink").expect(1, "shrunk to")
    (path,) = tmp_path.glob("*.case")
    assert [fault.name for fault in load_case(path).faults] == ["stall"]
