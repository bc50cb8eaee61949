"""Choosing quirks from the command line, and finding them in the manual."""

import pytest

from tests.samples import numbered_page
from tests.system.standin import User, tagrig_virtual

SURVIVABLE = """
    slow-reset late-link slow-arp=0.2 ring-start torn-size fin-with-data no-send-ok port-memory
    card=fragmented card-type=v1 crc-required rubbish noise damage-output=9000
"""


def test_a_board_with_many_quirks_passes_in_real_time(tmp_path):
    user = User(tmp_path)
    user.write("page.html", numbered_page(20_000).decode())
    with tagrig_virtual(*SURVIVABLE.split()) as board:
        outcome = user.tagrig("check", "page.html", "--rate=max", "--port", board.port)
    outcome.expect(0, "read again")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--quirk=sulky", "there is no quirk 'sulky'"),
        ("--quirk=busy=long", "bad quirk 'busy=long'"),
        ("--quirk=noise=3", "takes no value"),
        ("--quirk=card=fat16 --card=my.img", "either it or an image"),
    ],
)
def test_a_bad_quirk_is_refused(tmp_path, options, message):
    User(tmp_path).tagrig("virtual", *options.split()).expect(2, message)
