"""An SD card's checksums, and the registers that describe it."""

import binascii

_START_TOKEN = b"\xfe"
# The fields that all cards share, by their lowest bit: 1 ms to read, 25 MHz, the command classes,
# erasing by single blocks, and 512 bytes to write.
_COMMON_FIELDS = {112: 0x0E, 96: 0x32, 84: 0x5B5, 46: 1, 39: 0x7F, 26: 2, 22: 9}


def crc7(data: bytes) -> int:
    """With the end bit, as a command carries it."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ (0x12 if crc & 0x80 else 0)) & 0xFF
    return crc | 1


def data_packet(data: bytes) -> bytes:
    return _START_TOKEN + data + binascii.crc_hqx(data, 0).to_bytes(2)


def card_identification() -> bytes:
    """The CID: maker, OEM, product, revision, serial number and date."""
    return _with_crc(b"\x00TRVCARD\x10\x00\x00\x00\x01\x01\x41")


def card_specific_data(sectors: int, is_high_capacity: bool) -> bytes:
    """The CSD, with the largest size that it can state and the card has."""
    if is_high_capacity:
        fields = {126: 1, 80: 9, 48: max(sectors // 1024, 1) - 1}
    else:
        # The size is a count of up to 4096 units, each of 2 ** shift sectors.
        shift = min(max((sectors - 1).bit_length() - 12, 2), 11)
        multiplier = min(shift, 9)
        units = min(max(sectors >> shift, 1), 4096)
        fields = {80: 9 + shift - multiplier, 79: 1, 62: units - 1, 47: multiplier - 2}
    register = sum(value << bit for bit, value in (_COMMON_FIELDS | fields).items())
    return _with_crc(register.to_bytes(16)[:15])


def _with_crc(data: bytes) -> bytes:
    return data + bytes([crc7(data)])
