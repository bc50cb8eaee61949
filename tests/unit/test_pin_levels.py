"""What counts as a pin's change, when its pulses are a servo's."""

import pytest

from rig.drivers.rounds import Round
from rig.outputs.pins import PinOutput
from rig.server.lock_step import BoardEvent


def event(time, level):
    return BoardEvent(time=time, kind="pin", data=b"", name="9", value=level)


@pytest.mark.parametrize(
    ("changes", "shown"),
    [
        ([(1, 0.04), (1.1, 0.053)], "at 5.3% duty"),
        ([(1, 0), (1.03, 0.03), (3, 0.053)], "at 5.3% duty"),
        ([(1, 0.04), (3, 0.053)], "at 4% duty, then at 5.3% duty"),
        ([(1, 0), (1.5, 0.03)], "low, then at 3% duty"),
        ([(1, 0.5), (1.2, 0)], "at 50% duty, then low"),
    ],
)
def test_only_what_lasts_is_a_change(changes, shown):
    events = tuple(event(*each) for each in changes)
    round = Round(1, 0, 10, events=events, held={("pin", "9"): event(0, 0.03)})
    assert PinOutput("9").content(round) == shown.encode()
