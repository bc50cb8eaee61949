"""A socket's share of the Ethernet chip's memory, in one direction."""


class Ring:
    def __init__(self, memory: memoryview) -> None:
        self.memory, self.size = memory, len(memory)

    def put(self, pointer: int, data: bytes) -> None:
        start = pointer % self.size
        first = min(len(data), self.size - start)
        self.memory[start : start + first] = data[:first]
        self.memory[: len(data) - first] = data[first:]

    def get(self, pointer: int, length: int) -> bytes:
        return (bytes(self.memory) * 2)[pointer % self.size :][:length]
