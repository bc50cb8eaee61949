"""Which line of a sketch's says that it is done."""

import pytest

from rig.check.claims import Endings
from rig.outputs.lines import OwnWords

ENDINGS = Endings(OwnWords(b"done\0not done\0undone\0"), done_shape=b"done")


@pytest.mark.parametrize(
    ("line", "is_done"),
    [(b"done\r\n", True), (b"</html>done", True), (b"not done", False), (b"undone", False)],
)
def test_the_message_may_follow_output_but_not_the_sketchs_own_words(line, is_done):
    assert ENDINGS.is_done(line, b"<html></html>") == is_done


def test_a_page_that_holds_the_message_needs_it_on_a_line_of_its_own():
    assert not ENDINGS.is_done(b"<p>well done", b"<p>Well done</p>")
