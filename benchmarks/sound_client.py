"""A download without bugs, in the manner of a sketch, to be mutated."""

from collections.abc import Callable

from benchmarks.faulty_clients import Socket


class Download:
    def __init__(self, connect: Callable[[int], Socket], size: int) -> None:
        self.connect, self.buffer = connect, bytearray(size)
        self.kept, self.is_whole, self.reads = 0, False, list[bytes]()

    def run(self) -> list[bytes]:
        attempts = 0
        while not self.is_whole and attempts < 3:
            attempts += 1
            self.socket = self.connect(self.kept)
            status, length, is_chunked = self.headers()
            if status == 200:
                self.reads.clear()
                self.kept = 0
            self.is_whole = self.chunks() if is_chunked else self.body(length)
        return self.reads

    def headers(self) -> tuple[int, int, bool]:
        status, length, is_chunked = 100, -1, False
        while status < 200:
            status = int(self.socket.line()[9:12])
            while len(line := self.socket.line().lower()) > 2:
                if line.startswith(b"content-length:"):
                    length = int(line[15:])
                if line.startswith(b"transfer-encoding:"):
                    is_chunked = True
        return status, length, is_chunked

    def chunks(self) -> bool:
        while line := self.socket.line():
            size = 0
            for digit in line.lower():
                if (value := b"0123456789abcdef".find(digit)) < 0:
                    break
                size = size * 16 + value
            if size == 0:
                return True
            if not self.body(size):
                return False
            self.socket.read(1)
            self.socket.read(1)
        return False

    def body(self, left: int) -> bool:
        while left != 0:
            wanted = len(self.buffer)
            if 0 < left < wanted:
                wanted = left
            data = self.socket.read(wanted)
            count = len(data)
            if count == 0:
                return left < 0
            self.buffer[0:count] = data
            self.reads.append(bytes(self.buffer[0:count]))
            self.kept += count
            left -= count
        return True
