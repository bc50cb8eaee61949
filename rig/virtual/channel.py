"""The virtual board's process, as its owner sees it: a message goes in, an answer comes back."""

import contextlib
import select
import subprocess
import sys
import threading
from multiprocessing import Pipe
from typing import Any

from rig.errors import BenchError

_ANSWER_TIME = 60.0


class Channel:
    """`start` holds the arguments of the process's `Machine`."""

    def __init__(self, start: tuple[object, ...]) -> None:
        self._lock = threading.Lock()
        self._control, far_end = Pipe()
        with far_end:
            # A group of its own: Ctrl-C is for the owner, who then ends the board.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rig.virtual.process", str(far_end.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                process_group=0,
            )
        self._control.send(start)
        # Made once, for a download takes thousands of calls.
        self._answers = select.poll()
        self._answers.register(self._control, select.POLLIN)

    def call(self, *message: object) -> Any:
        """The name of a method in the process, and its arguments."""
        with self._lock:
            try:
                # A board that has stopped may have said why.
                with contextlib.suppress(BrokenPipeError):
                    self._control.send(message)
                if not self._answers.poll(_ANSWER_TIME * 1000):
                    raise TimeoutError
                if isinstance(answer := self._control.recv(), BenchError):
                    raise answer
                return answer
            except BaseException as error:
                # An answer that nobody took would be mistaken for the next one.
                self._control.close()
                if isinstance(error, OSError | EOFError):
                    raise BenchError("the virtual board's process has stopped") from error
                raise

    def close(self) -> None:
        self._control.close()
        self.process.kill()
        self.process.wait()
