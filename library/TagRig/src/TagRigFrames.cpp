#include "TagRigFrames.h"

namespace tagrig {
namespace {

const uint16_t CRC_START = 0xFFFF, CRC_POLYNOMIAL = 0x1021;

uint16_t addToCrc(uint16_t crc, uint8_t byte) {
  crc ^= uint16_t(byte) << 8;
  for (uint8_t i = 0; i < 8; i++) crc = crc & 0x8000 ? crc << 1 ^ CRC_POLYNOMIAL : crc << 1;
  return crc;
}

uint16_t addHexDigit(uint16_t value, uint8_t digit) {
  return value << 4 | uint8_t(digit <= '9' ? digit - '0' : digit - 'A' + 10);
}

}  // namespace

bool Request::take(uint8_t byte) {
  if (byte == '\n') {
    const bool isSound = part == CHECKSUM && token == crc;
    part = OUTSIDE;
    return isSound;
  }
  if (byte == '$') {
    // It drops an unfinished frame.
    part = ID;
    crc = CRC_START;
    token = length = octets = escapeDigits = 0;
  } else if (part != OUTSIDE) {
    takeInFrame(byte);
  }
  return false;
}

void Request::takeInFrame(uint8_t byte) {
  if (part != CHECKSUM && byte != '*') crc = addToCrc(crc, byte);
  if (byte == '*' || byte == ',' || (byte == '=' && part == KEY)) {
    endPart();
    part = byte == '*' ? CHECKSUM : byte == '=' ? VALUE : part == ID ? KIND : KEY;
  } else {
    token = part == KIND || part == KEY ? addToHash(token, byte) : addHexDigit(token, byte);
    if (part == VALUE) takeValue(byte);
  }
}

void Request::takeValue(uint8_t byte) {
  if (!isText()) {
    if (byte == '.') return endPart();
    number = number * 10 + uint8_t(byte - '0');
  } else if (escapeDigits) {
    if (!--escapeDigits) keep(token);
  } else if (byte == '%') {
    escapeDigits = 2;
  } else {
    // The host's name ends before its port.
    keep(byte == ':' && key == Name::Host ? 0 : byte);
  }
}

void Request::endPart() {
  if (part == ID) {
    id = token;
  } else if (part == KIND) {
    kind = Name(token);
  } else if (part == KEY) {
    key = Name(token);
    if (isText()) (key == Name::Host ? hostAt : pathAt) = length;
  } else if (isText()) {
    keep(0);
  } else if (key == Name::Ip) {
    ip[octets++ % sizeof ip] = number;
  } else if (key == Name::Port) {
    port = number;
  } else if (key == Name::At) {
    offset = number;
  } else if (key == Name::N) {
    count = number;
  }
  number = token = 0;
}

void Request::keep(char c) {
  if (length < sizeof text) text[length] = c;
  if (!isTooLong()) length++;
}

void Answer::begin(uint16_t id, const __FlashStringHelper* start) {
  write('$');
  crc = CRC_START;
  writeHex(id);
  write(',');
  print(start);
}

size_t Answer::write(uint8_t byte) {
  crc = addToCrc(crc, byte);
  return line.write(byte);
}

void Answer::field(const __FlashStringHelper* label, uint32_t value) {
  print(label);
  print(value);
}

void Answer::end() {
  const uint16_t frameCrc = crc;
  write('*');
  writeHex(frameCrc);
  write('\n');
  crc = frameCrc;
}

void Answer::endWithBlock(const char* block, uint8_t size) {
  end();
  while (size--) write(*block++);
  const uint16_t blockCrc = crc;
  write(blockCrc >> 8);
  write(blockCrc);
}

void Answer::writeHex(uint16_t value) {
  for (uint8_t i = 0; i < 4; i++, value <<= 4) {
    const uint8_t digit = value >> 12;
    write(digit < 10 ? '0' + digit : 'A' + digit - 10);
  }
}

}  // namespace tagrig
