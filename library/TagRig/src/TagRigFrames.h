// The frames of tagrig's serial protocol (docs/protocol.md). A sketch needs only TagRig.h.
#pragma once

#include <Arduino.h>

namespace tagrig {

// A name of up to six capitals as a number, so that no text has to be kept.
constexpr uint32_t code(const char* name, uint32_t before = 0) {
  return *name ? code(name + 1, before << 5 | (*name & 31)) : before;
}

// Read a byte at a time. The fields are valid only right after `take` has returned true.
class Request {
 public:
  // Whether the byte has ended a frame with a sound CRC.
  bool take(uint8_t byte);

  bool isTooLong() const { return length > sizeof text; }

  uint16_t id = 0, port = 0;
  uint32_t kind = 0, offset = 0, count = 0;
  uint8_t ip[4] = {};
  // Where the host and the path, 160 bytes at most, begin in `text`.
  uint8_t hostAt = 0, pathAt = 0;
  char text[162] = {};

 private:
  enum Part : uint8_t { OUTSIDE, ID, KIND, KEY, VALUE, CHECKSUM };

  void takeValue(uint8_t byte);
  void endPart();
  void keep(char c);
  bool isText() const { return key == code("HOST") || key == code("PATH"); }

  Part part = OUTSIDE;
  uint16_t crc = 0;
  uint32_t key = 0, number = 0;
  uint8_t length = 0, octets = 0, escapeDigits = 0;
};

// One frame on its way out: what is printed to it becomes its kind and fields.
class Answer : public Print {
 public:
  Answer(Print& line, uint16_t id, const __FlashStringHelper* start);

  size_t write(uint8_t byte) override;
  void field(const __FlashStringHelper* label, uint32_t value);
  void end();
  void endWithBlock(const char* block, uint8_t size);

 private:
  void writeHex(uint16_t value);

  Print& line;
  uint16_t crc = 0;
};

}  // namespace tagrig
