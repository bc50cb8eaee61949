#include "words.h"

uint8_t find_word(const char* list, const char* word) {
  for (uint8_t place = 0; pgm_read_byte(list); place++, list = nth_word(list, 1)) {
    if (strcmp_P(word, list) == 0) return place;
  }
  return kNoWord;
}

const char* nth_word(const char* list, uint8_t place) {
  while (place) {
    if (!pgm_read_byte(list++)) place--;
  }
  return list;
}

bool has_prefix(const void* bytes, const char* prefix) {
  const uint8_t* next = static_cast<const uint8_t*>(bytes);
  while (const uint8_t c = pgm_read_byte(prefix++)) {
    if (c != *next++) return false;
  }
  return true;
}

char lower(char c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; }

bool add_decimal(uint32_t& number, char digit) {
  const uint8_t value = digit - '0';
  if (value > 9) return false;
  // A byte at a time, lowest first, which needs no 32-bit arithmetic.
  uint8_t* byte = reinterpret_cast<uint8_t*>(&number);
  uint8_t carry = value;
  for (uint8_t left = sizeof number; left; left--) {
    const uint16_t sum = *byte * 10 + carry;
    *byte++ = sum;
    carry = sum >> 8;
  }
  return !carry;
}

uint8_t hex_value(char digit) {
  if (digit >= '0' && digit <= '9') return digit - '0';
  const uint8_t letter = (digit | 0x20) - 'a';
  return letter < 6 ? letter + 10 : 16;
}

OUT_OF_LINE char hex_digit(uint8_t value) {
  value &= 0x0F;
  return value < 10 ? '0' + value : 'A' - 10 + value;
}
