"""What sketches that repeat, upload or ask for several pages need of the server."""

import json
import pickle
import re
import socket
from xml.etree import ElementTree

import pytest

from rig.codes import expected_codes
from rig.errors import UsageError
from rig.pages import page_as_it_is
from rig.server import Exchange, Fault, Request, make_plan, parse_fault, parse_time
from rig.server.faults import KINDS
from rig.server.recorded import Packet, RecordedPlan, RecordedReply, Recording
from rig.server.running import Server
from rig.server.sample_page import grown, sample_named, sample_page
from tests.samples import ROOT
from tests.unit.test_server_clients import GET, PAGE, serve, talk, until
from tests.unit.test_server_habits import read

ORDINARY = re.search(r"## Ordinary faults.*?\n## ", (ROOT / "docs/faults.md").read_text(), re.S)[0]


def plan_of(faults, body=PAGE):
    return make_plan(body, faults=map(parse_fault, faults.split()))


def listed(row):
    line = re.search(rf"^\| {row} \|(.*)", ORDINARY, re.MULTILINE)[1]
    return [parse_fault(text) for text in re.findall("`(.*?)`", line)]


def test_the_manual_lists_what_is_ordinary():
    ordinary = listed("Ordinary")
    assert all(fault.is_ordinary and fault.is_habit for fault in ordinary)
    others = [
        parse_fault(KINDS[name].example) for name in KINDS.keys() - {f.name for f in ordinary}
    ]
    longer = map(parse_fault, ["stall@5:301ms", "delay:301ms", "latency:301ms", "jitter:301ms"])
    assert not any(fault.is_ordinary for fault in [*others, *longer, parse_fault("status:503")])


def test_the_manual_lists_what_is_no_habit():
    examples = [parse_fault(kind.example) for kind in KINDS.values()]
    assert {f.name for f in examples if not f.is_habit} == {f.name for f in listed("No habit")}


def test_a_habit_can_be_made_to_last():
    texts = ["chunked", "chunked/2", "close@5", "weak-etag"]
    assert [str(parse_fault(text).as_habit()) for text in texts] == ["chunked/all", *texts[1:]]


def test_long_times_and_late_attempts():
    assert [parse_time(text) for text in ("5m", "1.5h", "24h")] == [300, 5400, 86_400]
    plan = plan_of("status:500/3- status:501/15-17,9999999 status:502/16 status:503/20-90000")
    statuses = {3: 500, 15: 501, 16: 502, 17: 501, 18: 500, 90_000: 503, 9_999_999: 501, 10**8: 500}
    assert {n: plan.respond(plan.behaviour(n)[0]).status for n in statuses} == statuses
    assert plan.respond(plan.behaviour(2)[0]).status == 200


def test_an_attempt_looks_at_few_of_a_soaks_faults(monkeypatch):
    plan, looked_at = plan_of(" ".join(f"close@5/{n}" for n in range(1, 3000))), []
    monkeypatch.setattr(Fault, "is_on", lambda fault, _: looked_at.append(fault))
    plan.behaviour(1500)
    assert 0 < len(looked_at) < 50


def test_a_replaced_plan_starts_at_its_first_attempt():
    with serve("status:500/2") as serving:
        talk(serving, GET)
        serving.replace_plan(plan_of("status:503", b"new"))
        replies = [read(talk(serving, GET)) for _ in range(2)]
    assert [(status, body) for status, _, body in replies] == [(503, b""), (200, b"new")]
    assert [each.attempt for each in serving.exchanges] == [1, 1, 2]


def test_the_hook_can_choose_the_plan_of_its_own_request():
    async def hook():
        serving.replace_plan(plan_of("", b"new"))

    with Server() as server, server.play(plan_of(""), any_path=True, before_reply=hook) as serving:
        assert talk(serving, GET).endswith(b"new")


def test_a_replaced_plan_starts_and_ends_a_refusal():
    with serve() as serving:
        serving.replace_plan(plan_of("refuse:2h"))
        until(lambda: serving.is_busy)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(serving.address)
        serving.replace_plan(plan_of(""))
        until(lambda: not serving.is_busy)
        assert talk(serving, GET).endswith(PAGE)


def test_routes_share_the_attempts():
    with serve("status:503/2", routes={"/a b.json": (b"[1]", "application/json")}) as serving:
        routed = GET.replace(b"/any", b"/a%20b.json")
        replies = [read(talk(serving, each)) for each in (routed, routed, GET)]
    assert [(status, body) for status, _, body in replies] == [
        (200, b"[1]"),
        (503, b""),
        (200, PAGE),
    ]
    assert replies[0][1][b"content-type"] == b"application/json"
    assert [each.page for each in serving.exchanges] == [b"[1]", b"[1]", PAGE]


@pytest.mark.parametrize(
    "routes", [{"a": (b"", None)}, {"/a?b": (b"", None)}, {"/": (b"", "a\nb")}]
)
def test_a_bad_route(routes):
    with pytest.raises(UsageError):
        make_plan(b"", routes=routes)


def test_the_replies_to_an_upload():
    with serve("status:201 status:204/2", b"17") as serving:
        created, empty = read(talk(serving, GET)), read(talk(serving, GET))
    assert (created[::2], empty[::2]) == ((201, b"17"), (204, b""))
    assert empty[1].keys() == {b"connection", b"date"}
    assert [(each.is_framed, each.looks_complete) for each in serving.exchanges] == [
        (True, True)
    ] * 2


def test_other_headers_differ_only_where_they_may():
    with serve("other-headers/2") as serving:
        (_, usual, _), (_, other, body) = read(talk(serving, GET)), read(talk(serving, GET))
    assert {name for name in other if other[name] != usual.get(name)} == {
        b"date",
        b"etag",
        b"server",
    }
    assert (body, len(other[b"etag"])) == (PAGE, len(usual[b"etag"]))
    dates = [re.split(b"[ :]", each[b"date"])[:-1] for each in (usual, other)]
    assert all(a != b for a, b in zip(*dates, strict=True))


def test_every_exchange_can_be_pickled():
    reply = RecordedReply((Packet(0, b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na"),))
    recorded = RecordedPlan(b"a", "utf-8", None, (), 0, recording=Recording((reply,)))
    texts = [*(kind.example for kind in KINDS.values()), "split", "loss:50%"]
    for plan in [recorded, *map(plan_of, texts)]:
        response = plan.respond(plan.behaviour(1)[0])
        copy = pickle.loads(pickle.dumps(Exchange(0, parsed=Request(), response=response)))
        assert list(plan.steps(copy.response)) == list(plan.steps(response))


def once_each(*words):
    return lambda body: (body[:20], [body.count(word) for word in words])


def rows_of(body):
    rows = [line.rstrip() for line in body.splitlines()]
    return rows[:2], rows[-1], set(rows)


@pytest.mark.parametrize("size", [130, 2049, 32_768])
@pytest.mark.parametrize(
    ("name", "body", "meaning"),
    [
        ("a.json", b'{"t": 21.5}', json.loads),
        ("a.txt", b'\xef\xbb\xbf[\r\n"\xc3\xa9"\r\n]', json.loads),
        ("a.xml", b'<?xml version="1.0"?>\n<t>5</t>', ElementTree.canonicalize),
        ("a.xml", b"<t>~^_|`qzj</t>", ElementTree.canonicalize),
        ("a.html", b"<!DOCTYPE html>\n<p>5</p>", lambda body: expected_codes(body.decode())),
        ("a.csv", b"id,price\r\n1,2.50\r\n22,13.00\r\n3,4", rows_of),
        ("a.csv", b"Prices;\n\nid;price\n1;2\n3;4\n5;7\nsum;6\n", once_each(b"id;", b"sum;")),
        ("a.txt", b"one\ntwo\nthree\nfour\nfive\n", rows_of),
    ],
)
def test_a_grown_page_means_the_same(name, body, meaning, size):
    page = page_as_it_is(body, name)
    larger = grown(page, size)
    assert (len(larger.body), larger.content_type) == (size, page.content_type)
    assert meaning(larger.body) == meaning(body)
    assert larger.body.endswith(body[-3:])
    sectors = [larger.body[at : at + 512] for at in range(0, size, 512)]
    assert len(set(sectors)) == len(sectors)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("a.txt", b"123456\n"),
        ("a.html", b"<1>"),
        ("a.csv", "a,b\n1,2\n3,4\n".encode("utf-16")),
        ("a.bin", b"a\n" * 9),
        ("a.csv", b'a,b\n1,"x\ny"\n2,z\n'),
        ("a.json", b"[%b1]" % (b"1," * 2000)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_page_that_cannot_grow(name, body):
    assert grown(page_as_it_is(body, name), 2049) is None


def test_the_samples():
    assert grown(sample_page(), 2047) == sample_named("sample:2047")
    assert sample_named("sample:id").body == b"17"
    assert set(sample_named("sample:bytes").body) == set(range(256))
