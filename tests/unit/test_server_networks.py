"""Round trips, losses and the named networks."""

import socket
from dataclasses import replace
from itertools import accumulate, groupby, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.case import Case, collect_cases
from rig.check.learning.inference import by_expectation
from rig.check.reference import Options
from rig.check.replay import replay_command
from rig.errors import UsageError
from rig.outputs.base import Context
from rig.outputs.expectations import CODES
from rig.outputs.lines import OwnWords
from rig.search.explore import explored_cases, with_fair_quirks
from rig.search.survey_cases import Subject
from rig.search.survey_plans import PLANS
from rig.search.sweep import rate_cases
from rig.server import Policy, allowed_outcomes, parse_fault
from rig.server.faults import KINDS
from rig.server.networks import NETWORKS
from rig.server.responses import respond
from rig.server.sample_page import sample_page
from rig.server.steps import steps_of
from rig.settings import Settings, load_settings
from tests.samples import numbered_page
from tests.unit.test_server_clients import GET, serve
from tests.unit.test_server_plans import harmless, plan_of, rates, seeded, wire

PAGE = numbered_page(20_000)


def steps(faults, window=2048, rate=None, body=PAGE, seed=0):
    behaviour = plan_of(faults, body, rate, seed).behaviour(1, window=window)[0]
    return list(steps_of(respond(behaviour), rate))


def flights(planned):
    runs = groupby(planned[:-1], lambda step: bool(step.data))
    return [len(wire(run)) for has_data, run in runs if has_data]


def seconds(planned):
    return sum(step.wait for step in planned)


@pytest.mark.parametrize("rate", [None, 50_000])
@pytest.mark.parametrize(
    ("faults", "window", "flight"),
    [("", 2048, 2048), ("", 8192, 8192), ("window:1024", 8192, 1024), ("window:9000", 2048, 2048)],
)
def test_one_window_comes_in_each_round_trip(faults, window, flight, rate):
    planned = steps(f"latency:500ms {faults}", window, rate)
    *full, last = flights(planned)
    assert set(full) == {flight} >= {max(last, flight)}
    assert planned[0][:2] == ("latency", 1.0)
    assert seconds(planned) == pytest.approx(1 + 0.5 * len(full), abs=flight / (rate or 1e12))


def test_a_line_slower_than_its_windows_only_starts_late():
    assert seconds(steps("latency:100ms", rate=2000)) == pytest.approx(0.2 + 10)


@seeded
@given(harmless, rates, st.integers(512, 3000))
def test_the_line_changes_no_byte(faults, rate, window):
    body = PAGE[:1600]
    planned = steps(f"{faults} latency:1s loss:30%", window, rate, body)
    assert wire(planned) == wire(steps(faults, window, rate, body))
    assert [step.offset for step in planned] == sorted(step.offset for step in planned)
    assert planned[-1].offset == len(body)
    assert min(step.wait for step in planned) >= 0


def test_losses_follow_the_seed_and_the_percentage():
    def losses(seed):
        planned = steps("loss:10%", body=bytes(1_460_000), seed=seed)
        return [(step.offset, round(step.wait, 6)) for step in planned if step.event == "loss"]

    assert losses(1) == losses(1) != losses(2)
    assert 70 < len(losses(1)) < 130
    assert {0.2, 0.6} <= {wait for _, wait in losses(1)} <= {0.2, 0.6, 1.4, 3.0}


def test_what_waited_behind_a_lost_packet_comes_in_a_burst():
    planned = steps("loss:20", rate=5000)
    lost = next(at for at, step in enumerate(planned) if step.event == "loss")
    waits = list(accumulate(step.wait for step in planned[lost + 1 :]))
    assert waits[18] == 0 < waits[-1]


@pytest.mark.parametrize(
    ("faults", "allowed"),
    {
        "latency:2s loss:1%": "ok",
        "latency:5s": "ok timeout",
        "latency:100s": "timeout",
        "latency:5s redirect:https/all": "https timeout",
        "latency:2s redirect:https/all": "https",
    }.items(),
)
def test_a_board_may_give_up_only_on_a_silence_near_its_idle_time(faults, allowed):
    outcomes = allowed_outcomes(plan_of(faults, PAGE), Policy())
    assert {status for status, _ in outcomes.bodies} | outcomes.errors == set(allowed.split())


def test_a_real_client_tells_its_window():
    windows = []
    for buffer in (3000, 12_000):
        with serve("latency:1ms", PAGE) as serving, socket.socket() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer)
            client.connect(serving.address)
            client.sendall(GET)
            assert client.makefile("rb").read().endswith(PAGE)
            windows.append(serving.timeline[0]["window"])
    assert 1000 < windows[0] < windows[1] <= 24_000


@pytest.mark.parametrize(
    ("file", "given", "rate", "faults"),
    [
        ("", {"network": "slow-3g"}, (50e3,), "latency:2s"),
        ("network = 'fast-3g'\nfault = 'gzip'", {}, (180e3,), "latency:560ms gzip"),
        ("rate = 300", {"network": "FAST-3G"}, (180e3,), "latency:560ms"),
        ("network = 'fast-3g'", {"rate": ["2k"]}, (2e3,), "latency:560ms"),
        ("network = 'fast-3g'", {"network": "none"}, (), ""),
    ],
)
def test_a_network_is_a_rate_with_faults(tmp_path, file, given, rate, faults):
    (tmp_path / "tagrig.toml").write_text(file)
    settings = load_settings(given, tmp_path)
    assert (settings.rate, " ".join(map(str, settings.fault))) == (rate, faults)


def test_an_unknown_network_is_refused(tmp_path):
    with pytest.raises(UsageError, match="'4g' is none of slow-3g"):
        load_settings({"network": "4g"}, tmp_path)


def test_a_replay_does_not_get_the_network_of_the_settings_file():
    assert "--network none" in replay_command(Case(sample_page()), [], (), {"network"})


def subject(network=None):
    reference = by_expectation("PAGE.TAG", Options(Context(OwnWords(b"")), expectation=CODES))
    return Subject(Case(sample_page()).on_network(network), reference, has_quirks=True)


def test_checks_sweeps_and_surveys_run_on_the_network(tmp_path):
    settings = load_settings({"network": "dial-up"}, tmp_path)
    swept = rate_cases([sample_page()], settings)
    assert [case.rate for case in swept] == [5000, 6000]
    for case in [
        *swept,
        *collect_cases(settings),
        *(case for each in PLANS[:3] for case in each.cases_for(subject("dial-up"))),
    ]:
        assert (case.rate <= 6000, case.faults) == (True, NETWORKS["dial-up"].faults)


def test_the_survey_has_every_kind_of_fault():
    cases = [case for plan in PLANS for case in plan.cases_for(subject())]
    assert {fault.name for case in cases for fault in case.faults} >= set(KINDS)
    assert {quirk[:7] for case in cases for quirk in case.quirks} == {"pull-ca", "gateway"}
    assert not any(case.plan().warnings for case in cases)


def test_exploration_has_every_kind_of_fault_and_every_network():
    cases = list(islice(explored_cases([sample_page()], Settings()), 1500))
    assert {fault.name for case in cases for fault in case.faults} >= set(KINDS) - {"other-headers"}
    assert {quirk[:7] for case in cases for quirk in case.quirks} > {"pull-ca", "gateway"}
    for rate, faults in NETWORKS.values():
        assert any((case.rate, case.faults[: len(faults)]) == (rate, faults) for case in cases)


def test_a_pulled_cable_never_adds_to_a_planned_silence():
    case = Case(sample_page(), quirks=("pull-cable=1.5@9", "busy"))
    assert with_fair_quirks(case) == case
    for change in ({"faults": (parse_fault("stall@9:8s"),)}, {"policy": Policy(idle=3)}):
        assert with_fair_quirks(replace(case, **change)).quirks == ("busy",)
