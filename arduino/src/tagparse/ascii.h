// HTML's classes of ASCII characters. Those of <ctype.h> are calls, and count other whitespace.
#pragma once

#include <stdint.h>

namespace tagparse {

inline bool is_between(uint8_t c, uint8_t first, uint8_t last) {
  return static_cast<uint8_t>(c - first) <= static_cast<uint8_t>(last - first);
}

// Meant for letters: it turns nothing else into a letter, but may change it.
inline uint8_t lower_letter(uint8_t c) { return c | 0x20; }

inline uint8_t lower(uint8_t c) { return is_between(c, 'A', 'Z') ? lower_letter(c) : c; }

inline bool is_letter(uint8_t c) { return is_between(lower_letter(c), 'a', 'z'); }

inline bool is_digit(uint8_t c) { return is_between(c, '0', '9'); }

inline bool is_whitespace(uint8_t c) {
  return c == ' ' || (is_between(c, '\t', '\r') && c != '\v');
}

inline bool is_visible(uint8_t c) { return is_between(c, '!', '~'); }

inline bool is_ascii(uint8_t c) { return c < 0x80; }

inline bool ends_tag_name(uint8_t c) { return c == '>' || c == '/' || is_whitespace(c); }

}  // namespace tagparse
