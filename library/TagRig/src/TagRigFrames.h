// The frames of tagrig's serial protocol (docs/protocol.md). A sketch needs only TagRig.h.
#pragma once

#include <Arduino.h>

namespace tagrig {

constexpr uint16_t addToHash(uint16_t hash, uint8_t byte) { return hash * 31 + byte; }

constexpr uint16_t hashOf(const char* name, uint16_t before = 0) {
  return *name ? hashOf(name + 1, addToHash(before, *name)) : before;
}

// Kinds and keys are known by a hash, so that no name has to be kept.
enum class Name : uint16_t {
  Hold = hashOf("HOLD"),
  Get = hashOf("GET"),
  Again = hashOf("AGAIN"),
  Read = hashOf("READ"),
  Ip = hashOf("IP"),
  Port = hashOf("PORT"),
  Host = hashOf("HOST"),
  Path = hashOf("PATH"),
  At = hashOf("AT"),
  N = hashOf("N")
};

// Read a byte at a time. The fields are valid only right after `take` has returned true.
class Request {
 public:
  // Whether the byte has ended a frame with a sound CRC.
  bool take(uint8_t byte);

  bool isTooLong() const { return length > sizeof text; }

  Name kind;
  uint16_t id, port;
  uint32_t offset, count;
  uint8_t ip[4];
  // Where the host and the path, 160 bytes at most, begin in `text`.
  uint8_t hostAt, pathAt;
  char text[162];

 private:
  enum Part : uint8_t { OUTSIDE, ID, KIND, KEY, VALUE, CHECKSUM };

  void takeInFrame(uint8_t byte);
  void takeValue(uint8_t byte);
  void endPart();
  void keep(char c);
  bool isText() const { return key == Name::Host || key == Name::Path; }

  Part part = OUTSIDE;
  Name key;
  // A name's hash or a hexadecimal number, and a decimal one, as far as they have come.
  uint16_t crc, token;
  uint32_t number;
  uint8_t length, octets, escapeDigits;
};

// Writes one frame at a time: `begin`, any fields, and one of the ends.
class Answer : public Print {
 public:
  explicit Answer(Print& line) : line(line) {}

  void begin(uint16_t id, const __FlashStringHelper* start);
  size_t write(uint8_t byte) override;
  void field(const __FlashStringHelper* label, uint32_t value);
  void end();
  void endWithBlock(const char* block, uint8_t size);

 private:
  void writeHex(uint16_t value);

  Print& line;
  uint16_t crc;
};

}  // namespace tagrig
