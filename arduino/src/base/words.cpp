#include "base/words.h"

#include "tagparse/labels.h"

uint8_t find_word(const char* list, const char* word) { return tagparse::place_in(list, word) - 1; }

const char* nth_word(const char* list, uint8_t place) {
  while (place) {
    if (!pgm_read_byte(list++)) place--;
  }
  return list;
}

bool skip_prefix(const char*& text, const char* prefix) {
  const char* rest = text;
  while (const char c = pgm_read_byte(prefix++)) {
    if (c != lower(*rest++)) return false;
  }
  text = rest;
  return true;
}

char lower(char c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; }

bool add_decimal(uint32_t& number, char digit) {
  if (!is_digit(digit) || number > UINT32_MAX / 10) return false;
  const uint8_t value = digit - '0';
  number = number * 10 + value;
  return number >= value;
}

bool read_decimal(const char*& text, uint32_t& number) {
  number = 0;
  do {
    if (!add_decimal(number, *text)) return false;
  } while (is_digit(*++text));
  return true;
}

uint8_t hex_value(char digit) {
  if (is_digit(digit)) return digit - '0';
  const uint8_t letter = (digit | 0x20) - 'a';
  return letter < 6 ? letter + 10 : 16;
}

char hex_digit(uint8_t value) {
  value &= 0x0F;
  return value < 10 ? '0' + value : 'A' - 10 + value;
}
