"""What the fuzzer makes of firmware that does not start on other hardware."""

from multiprocessing import Pipe
from unittest.mock import Mock

import pytest

from rig.board.protocol.statuses import status_error
from rig.case import Case
from rig.drivers.setup import OtherChip
from rig.errors import FirmwareError
from rig.pages import page_from_bytes
from rig.search import fuzz as campaign
from rig.search.fuzz import Corpus, Tried
from rig.settings import Settings


def fuzz(monkeypatch, folder, error_on):
    """`error_on` gives a board's error at its start, or None."""

    class Worker:
        def __init__(self, firmware):
            self.connection, self._far_end = Pipe()
            self.receive, self.close = self.connection.recv, self.connection.close

        def send(self, settings, case):
            self._far_end.send(error_on(settings) or Tried(frozenset(), "right", None))

    monkeypatch.setattr(campaign, "Worker", Worker)
    maker, said = Mock(make=lambda *_: Case(page_from_bytes(b"x"))), []
    search = campaign.Campaign(Settings(), maker, Corpus(folder), said.append)
    return search.run(60, 3000, 1, lambda: None), "\n".join(said)


def on_w5500(error):
    return lambda settings: error if settings.shield == "w5500" else None


@pytest.mark.parametrize("error", [status_error("no_shield"), OtherChip("it has a w5100")])
def test_a_shield_that_it_does_not_know_is_passed_over(monkeypatch, tmp_path, error):
    finding, said = fuzz(monkeypatch, tmp_path, on_w5500(error))
    assert (finding, said.count("passing over the w5500")) == (None, 1)


def test_any_other_failure_on_that_shield_is_a_finding(monkeypatch, tmp_path):
    finding, _ = fuzz(monkeypatch, tmp_path, on_w5500(FirmwareError("no lease")))
    assert finding.settings.shield == "w5500"
    assert "no lease" in str(finding.failure)
    assert "--shield" in str(finding.failure)


def test_a_card_that_it_refuses_is_passed_over(monkeypatch, tmp_path):
    def error_on(settings):
        return status_error("bad_partitions") if "card=" in str(settings.quirk) else None

    finding, said = fuzz(monkeypatch, tmp_path, error_on)
    assert finding is None
    assert "passing over the quirks" in said


def test_an_unclear_case_is_no_failure_and_the_search_goes_on(monkeypatch, tmp_path):
    unclear, failed = (Mock(verdict=verdict) for verdict in ("unclear", "failed"))
    answers = iter([Tried(frozenset(), "unclear", unclear), Tried(frozenset(), "wrong", failed)])
    worker = Mock(receive=answers.__next__)
    monkeypatch.setattr(campaign, "Worker", lambda *_: worker)
    monkeypatch.setattr(campaign, "wait", lambda connections, _: list(connections))
    search = campaign.Campaign(Settings(), Mock(), Corpus(tmp_path), print)
    assert (search.run(60, 9, 1, lambda: None).failure, search.unclear) == (failed, unclear)
