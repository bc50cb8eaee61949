"""A serial line that loses and damages bytes, and a board that fails in the middle of a test."""

import time

import pytest
import serial

from tests.samples import plain_page

pytestmark = pytest.mark.tagrig_virtual
PAGE = plain_page(6000)


@pytest.mark.parametrize("quirk", ["lose-output", "damage-output"])
def test_a_harmed_block_is_read_again(tagrig, quirk):
    tagrig.virtual.set_quirks(f"{quirk}=2500")
    result = tagrig.check(PAGE)
    assert result.codes == PAGE
    assert any("read again" in retry for retry in result.retries)


@pytest.mark.parametrize("quirk", ["lose-input", "damage-input"])
def test_a_harmed_request_is_sent_again(tagrig, quirk):
    tagrig.virtual.set_quirks(f"{quirk}=450")
    results = [tagrig.check(b"<b>x</b>") for _ in range(3)]
    assert any("again" in retry for result in results for retry in result.retries)


@pytest.mark.tagrig_virtual("noise")
def test_noise_before_the_greeting(tagrig, monkeypatch):
    # A busy host flushes the port long after it has opened it.
    flush = serial.Serial.reset_input_buffer
    monkeypatch.setattr(
        serial.Serial, "reset_input_buffer", lambda port: time.sleep(0.5) or flush(port)
    )
    tagrig.restart()
    log = tagrig.check(PAGE).serial_log
    after_reset = log.rpartition("* reset")[2]
    assert (
        after_reset.index("AT+GCAP") < after_reset.index("< 0000,HELLO") < after_reset.index("> ")
    )


@pytest.mark.parametrize(("quirk", "message"), [("reset", "reset by itself"), ("freeze", "hangs")])
def test_a_lost_board_fails_its_test_and_no_other(tagrig, quirk, message):
    tagrig.virtual.set_quirks(quirk)
    result = tagrig.run(PAGE)
    assert result.verdict == "failed"
    assert message in result.message
    assert tagrig.check(PAGE).status == "ok"
