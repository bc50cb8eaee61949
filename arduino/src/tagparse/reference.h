// Reads what follows a `&`, and writes the character it stands for or else the text as typed.
#pragma once

#include "ascii.h"
#include "charset.h"
#include "flash.h"
#include "state.h"
#include "writer.h"

namespace tagparse {

constexpr uint8_t kShortestReferenceName = 2;
constexpr uint8_t kLongestReferenceName = 8;
constexpr CodePoint kLastCodePoint = 0x10FFFF;

// The PIP browser's hash for references (Chris Anderson, 2014).
constexpr uint16_t reference_hash_step(uint16_t hash, uint8_t c) { return (hash << 2) + c - 32; }

constexpr uint16_t reference_hash(const char* name, uint16_t hash = 0) {
  return *name ? reference_hash(name + 1, reference_hash_step(hash, *name)) : hash;
}

struct Reference {
  uint16_t hash;
  char name[sizeof "lsquo"];
  uint16_t code_point;
};

#define REFERENCE(name, code_point) \
  Reference { reference_hash(name), name, code_point }

constexpr Reference kReferences[] PROGMEM = {
    REFERENCE("amp", '&'),      REFERENCE("lt", '<'),       REFERENCE("gt", '>'),
    REFERENCE("quot", '"'),     REFERENCE("nbsp", 0x00A0),  REFERENCE("apos", '\''),
    REFERENCE("lsquo", 0x2018), REFERENCE("rsquo", 0x2019), REFERENCE("ldquo", 0x201C),
    REFERENCE("rdquo", 0x201D), REFERENCE("ndash", 0x2013), REFERENCE("mdash", 0x2014),
};
constexpr uint8_t kReferenceCount = sizeof kReferences / sizeof *kReferences;
constexpr uint8_t kCountWithoutSemicolon = 5;

// The character of the name that was read, if it is in the first `count` rows; else 0.
inline uint16_t look_up_reference(const State& state, uint8_t count) {
  for (const Reference* row = kReferences; count; ++row, --count) {
    if (pgm_read_word(&row->hash) != state.hash) continue;
    if (name_is(state, row->name)) return pgm_read_word(&row->code_point);
  }
  return 0;
}

inline Progress keep(State& state, uint8_t c) {
  state.name[state.name_length++] = c;
  return Progress::kNeedsMore;
}

inline Progress write_as_typed(State& state) {
  write_ascii(state, '&');
  for (uint8_t i = 0; i < state.name_length; ++i) write_ascii(state, state.name[i]);
  return Progress::kEndedBeforeByte;
}

inline Progress end_reference(State& state, CodePoint code_point, uint8_t next) {
  write_character(state, code_point);
  return next == ';' ? Progress::kEndedWithByte : Progress::kEndedBeforeByte;
}

inline Progress continue_name(State& state, uint8_t c) {
  const uint8_t length = state.name_length;
  if (length == 0 && c == '#') {
    state.reference_kind = ReferenceKind::kNumberOpen;
    return keep(state, c);
  }
  if (is_letter(c) || (length && is_digit(c))) {
    if (length == kLongestReferenceName) return write_as_typed(state);
    state.hash = reference_hash_step(state.hash, c);
    return keep(state, c);
  }
  const bool in_url = state.link == Link::kInUrl;
  if (length < kShortestReferenceName || (in_url && c == '=')) return write_as_typed(state);
  uint16_t code_point =
      look_up_reference(state, c == ';' ? kReferenceCount : kCountWithoutSemicolon);
  if (!code_point) {
    if (in_url || c != ';') return write_as_typed(state);
    code_point = kReplacementCharacter;
  }
  return end_reference(state, code_point, c);
}

inline CodePoint character_of_number(CodePoint number) {
  const bool is_surrogate = number >= 0xD800 && number <= 0xDFFF;
  if (number == 0 || number > kLastCodePoint || is_surrogate) return kReplacementCharacter;
  return number <= 0xFF ? from_windows_1252(number) : number;
}

inline Progress continue_number(State& state, uint8_t c) {
  const ReferenceKind kind = state.reference_kind;
  if (kind == ReferenceKind::kNumberOpen && lower_letter(c) == 'x') {
    state.reference_kind = ReferenceKind::kHexOpen;
    return keep(state, c);
  }
  const bool is_hex = kind == ReferenceKind::kHexOpen || kind == ReferenceKind::kHex;
  uint8_t digit;
  if (is_digit(c)) {
    digit = c - '0';
  } else if (is_hex && is_between(lower_letter(c), 'a', 'f')) {
    digit = lower_letter(c) - 'a' + 10;
  } else if (kind == ReferenceKind::kNumberOpen || kind == ReferenceKind::kHexOpen) {
    return write_as_typed(state);
  } else {
    return end_reference(state, character_of_number(state.code_point), c);
  }
  state.reference_kind = is_hex ? ReferenceKind::kHex : ReferenceKind::kDecimal;
  const uint8_t base = is_hex ? 16 : 10;
  // A number that is too large stops growing, so that it cannot wrap around to a valid one.
  const CodePoint number = state.code_point;
  state.code_point = number > kLastCodePoint / 10 ? kLastCodePoint + 1 : number * base + digit;
  return Progress::kNeedsMore;
}

inline void begin_reference(State& state) {
  state.reference_kind = ReferenceKind::kName;
  state.hash = 0;
  state.name_length = 0;
  state.code_point = 0;
}

TAGPARSE_CALLED inline Progress continue_reference(State& state, uint8_t c) {
  return state.reference_kind == ReferenceKind::kName ? continue_name(state, c)
                                                      : continue_number(state, c);
}

}  // namespace tagparse
