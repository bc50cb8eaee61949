"""A pytest plugin for the night's suite: it names each test, and stops if the night is gone."""

import os
import signal
import threading
import time

import pytest

NIGHT_PID = "TAGRIG_NIGHT_PID"
NODE_ID = "tagrig_test"


def pytest_configure() -> None:
    # Popped, so that xdist's workers and a test's own pytest do not watch the wrong parent.
    if night := os.environ.pop(NIGHT_PID, None):
        # A background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=_stop_without, args=(int(night),), daemon=True).start()


def pytest_itemcollected(item: pytest.Item) -> None:
    # JUnit's own names cannot be turned back into something that pytest can run.
    item.user_properties.append((NODE_ID, item.nodeid))


def _stop_without(night: int) -> None:
    """A killed night cannot stop its suite, which would go on holding the board."""
    while os.getppid() == night:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGINT)
