#include "protocol/answer.h"

#include <stdlib.h>

#include "base/crc.h"
#include "base/words.h"
#include "protocol/console.h"
#include "uart.h"

namespace answer {
namespace {

uint16_t crc;

void put(uint8_t byte) {
  crc = add_to_crc(crc, byte);
  uart::write(byte);
}

void put_hex(uint16_t value) {
  for (uint8_t digits = 4; digits; digits--, value <<= 4) put(hex_digit(value >> 12));
}

}  // namespace

void begin(const char* kind) {
  put('$');
  crc = 0xFFFF;
  put_hex(console::id);
  put(',');
  text(kind);
}

void text(const char* text) {
  while (const char c = pgm_read_byte(text++)) put(c);
}

void plain(const char* label, const char* value) {
  text(label);
  while (*value) put(*value++);
}

void number(const char* label, uint32_t value) {
  char digits[11];
  plain(label, ultoa(value, digits, 10));
}

void status(Status status) {
  text(PSTR(",STATUS="));
  text(name_of(status));
}

void end() {
  const uint16_t frame_crc = crc;
  put('*');
  put_hex(frame_crc);
  put('\n');
  crc = frame_crc;
}

void block(const uint8_t* data, uint16_t length) {
  while (length--) put(*data++);
  uart::write(crc >> 8);
  uart::write(crc);
}

}  // namespace answer
