// Lists of words in flash: each word ends in a NUL, and an empty word ends the list.
#pragma once

#include <stdint.h>

#include "compact.h"

#ifdef __AVR__
#include <avr/pgmspace.h>
#else
#include <string.h>
#define PROGMEM
#define PSTR(text) (text)
#define pgm_read_byte(address) (static_cast<uint8_t>(*(address)))
#define strcmp_P strcmp
#endif

constexpr uint8_t kNoWord = 0xFF;

// The word's place in the list, or kNoWord.
uint8_t find_word(const char* list, const char* word);
const char* nth_word(const char* list, uint8_t place);

// Whether the bytes begin with `prefix`, which is in flash.
bool has_prefix(const void* bytes, const char* prefix);

char lower(char c);

// Appends a digit; false if the character is none, or the number would pass 32 bits.
bool add_decimal(uint32_t& number, char digit);
// The digit's value, or more than 15.
uint8_t hex_value(char digit);
// Of the low four bits, in upper case.
char hex_digit(uint8_t value);
