"""The frames of a pcap or pcapng file, which may be gzipped."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dpkt
from dpkt import pcap, pcapng

from rig.errors import UsageError

LARGEST_CAPTURE = 1_000_000_000
_LARGEST_BLOCK = 16_000_000
_GZIP, _PCAPNG = b"\x1f\x8b", pcapng.PCAPNG_BT_SHB.to_bytes(4)
_BLOCKS = {
    pcapng.PCAPNG_BT_IDB: "InterfaceDescriptionBlock",
    pcapng.PCAPNG_BT_EPB: "EnhancedPacketBlock",
    pcapng.PCAPNG_BT_PB: "PacketBlock",
}


class CapturedFrame(NamedTuple):
    time: float
    link_type: int
    data: bytes


class CaptureFile:
    """Each pass over it reads the file anew. `progress` is told how much of it has been read."""

    def __init__(self, path: Path, progress: Callable[[int], None] = lambda _: None) -> None:
        self.path, self._progress = path, progress
        # It ends inside a packet, as when a disk fills or a copy breaks off.
        self.is_cut_short = False

    def __iter__(self) -> Iterator[CapturedFrame]:
        try:
            if self.path.stat().st_size > LARGEST_CAPTURE:
                raise self._too_large()
            with self.path.open("rb") as file:
                self._file, self._size = file, 0
                self._stream = gzip.open(file) if file.peek(2).startswith(_GZIP) else file  # noqa: SIM115
                magic = self._stream.peek(4)[:4]
                if magic == _PCAPNG:
                    yield from self._pcapng_frames()
                elif int.from_bytes(magic) in pcap.MAGIC_TO_PKT_HDR:
                    yield from self._pcap_frames()
                else:
                    raise UsageError(f"{self.path} is neither a pcap nor a pcapng file")
        except (EOFError, dpkt.NeedData):
            self.is_cut_short = True
        except UsageError:
            raise
        except (dpkt.UnpackError, ValueError, IndexError, zlib.error, gzip.BadGzipFile) as error:
            raise UsageError(f"{self.path} is damaged: {error}") from error
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from error

    def read(self, size: int) -> bytes:
        """For dpkt, which would believe any length, and take part of a packet for the whole."""
        if not 0 <= size <= _LARGEST_BLOCK:
            raise ValueError(f"a packet near byte {self._size} claims an impossible length")
        data = self._stream.read(size)
        if 0 < len(data) < size:
            raise EOFError
        self._size += len(data)
        if self._size > LARGEST_CAPTURE:
            raise self._too_large()
        self._progress(self._file.tell())
        return data

    def _pcap_frames(self) -> Iterator[CapturedFrame]:
        reader = pcap.Reader(self)
        # The upper bits tell of a checksum after each frame.
        link_type = reader.datalink() & 0xFFFF
        for time, data in reader:
            yield CapturedFrame(float(time), link_type, data)

    def _pcapng_frames(self) -> Iterator[CapturedFrame]:
        """dpkt's own reader takes every packet to be from the first interface."""
        is_little, interfaces = True, list[tuple[int, float]]()
        while start := self.read(12):
            if start.startswith(_PCAPNG):
                is_little, interfaces = int.from_bytes(start[8:]) != pcapng.BYTE_ORDER_MAGIC, []
            kind, size = (
                int.from_bytes(start[at : at + 4], "little" if is_little else "big")
                for at in (0, 4)
            )
            data = start + self.read(size - len(start))
            if kind not in _BLOCKS:
                continue
            block = getattr(pcapng, _BLOCKS[kind] + "LE" * is_little)(data)
            if kind == pcapng.PCAPNG_BT_IDB:
                interfaces.append((block.linktype, _ticks_a_second(block)))
            else:
                link_type, ticks = interfaces[block.iface_id]
                yield CapturedFrame(
                    (block.ts_high << 32 | block.ts_low) / ticks, link_type, block.pkt_data
                )

    def _too_large(self) -> UsageError:
        return UsageError(
            f"{self.path} is above the limit of {LARGEST_CAPTURE // 10**9} GB for a capture; take "
            "the download out of it first, as with: tcpdump -r BIG -w SMALL host ADDRESS"
        )


def _ticks_a_second(interface: Any) -> float:
    given = (each.data[0] for each in interface.opts if each.code == pcapng.PCAPNG_OPT_IF_TSRESOL)
    power = next(given, 6)
    return float(2 ** (power & 0x7F) if power & 0x80 else 10**power)
