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
  return value << 4 | (digit <= '9' ? digit - '0' : digit - 'A' + 10);
}

}  // namespace

bool Request::take(uint8_t byte) {
  if (byte == '$') {
    part = ID;
    crc = CRC_START;
    kind = number = length = octets = escapeDigits = 0;
  } else if (byte == '\n') {
    const bool isSound = part == CHECKSUM && number == crc;
    part = OUTSIDE;
    return isSound;
  } else if (part == CHECKSUM) {
    number = addHexDigit(number, byte);
  } else if (part == OUTSIDE) {
    return false;
  } else if (byte == '*') {
    endPart();
    part = CHECKSUM;
  } else {
    crc = addToCrc(crc, byte);
    if (byte == ',' || (byte == '=' && part == KEY)) {
      endPart();
      part = part == ID ? KIND : byte == ',' ? KEY : VALUE;
    } else if (part == VALUE) {
      takeValue(byte);
    } else {
      number = part == ID ? addHexDigit(number, byte) : number << 5 | (byte & 31);
    }
  }
  return false;
}

void Request::takeValue(uint8_t byte) {
  if (!isText()) {
    if (byte == '.') {
      endPart();
    } else {
      number = number * 10 + uint8_t(byte - '0');
    }
  } else if (escapeDigits) {
    number = addHexDigit(number, byte);
    if (!--escapeDigits) keep(number);
  } else if (byte == '%') {
    escapeDigits = 2;
  } else {
    keep(byte);
  }
}

void Request::endPart() {
  const uint32_t value = number;
  number = 0;
  if (part == ID) {
    id = value;
  } else if (part == KIND) {
    kind = value;
  } else if (part == KEY) {
    key = value;
    if (isText()) (key == code("HOST") ? hostAt : pathAt) = length;
  } else if (isText()) {
    keep(0);
  } else if (key == code("IP")) {
    ip[octets++ % sizeof ip] = value;
  } else if (key == code("PORT")) {
    port = value;
  } else if (key == code("AT")) {
    offset = value;
  } else if (key == code("N")) {
    count = value;
  }
}

void Request::keep(char c) {
  if (length < sizeof text) text[length] = c;
  if (!isTooLong()) length++;
}

Answer::Answer(Print& line, uint16_t id, const __FlashStringHelper* start) : line(line) {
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
