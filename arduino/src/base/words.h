// Lists of words in flash: each word ends in a NUL, and an empty word ends the list.
#pragma once

#include <stdint.h>

#ifdef __AVR__
#include <avr/pgmspace.h>
#else
#include <string.h>
#define PROGMEM
#define PSTR(text) (text)
#define pgm_read_byte(address) (static_cast<uint8_t>(*(address)))
#define strcmp_P strcmp
#endif

// These make an enum and its list of words from one table, whose rows are ROW(enumerator, word).
#define WORD_ENUMERATOR(enumerator, word) enumerator,
#define WORD_TEXT(enumerator, word) word "\0"

constexpr uint8_t kNoWord = 0xFF;

// The word's place in the list, or kNoWord.
uint8_t find_word(const char* list, const char* word);
const char* nth_word(const char* list, uint8_t place);

inline bool is_listed(const char* list, const char* word) {
  return find_word(list, word) != kNoWord;
}

// If `text` begins with `prefix`, which is in flash and in lower case: moves it past that.
bool skip_prefix(const char*& text, const char* prefix);

char lower(char c);
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }

// Appends a digit; false if the character is none, or the number would pass 32 bits.
bool add_decimal(uint32_t& number, char digit);
// Moves `text` past a decimal number; false if there is none, or it passes 32 bits.
bool read_decimal(const char*& text, uint32_t& number);
// The digit's value, or more than 15.
uint8_t hex_value(char digit);
// Of the low four bits, in upper case.
char hex_digit(uint8_t value);
