#include "tagreference.h"

#include "tagascii.h"
#include "tagflash.h"
#include "tagstate.h"
#include "tagwriter.h"

namespace tagparse {
namespace {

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
  { reference_hash(name), name, code_point }

constexpr Reference kReferences[] PROGMEM = {
    REFERENCE("amp", '&'),      REFERENCE("lt", '<'),       REFERENCE("gt", '>'),
    REFERENCE("quot", '"'),     REFERENCE("nbsp", 0x00A0),  REFERENCE("apos", '\''),
    REFERENCE("lsquo", 0x2018), REFERENCE("rsquo", 0x2019), REFERENCE("ldquo", 0x201C),
    REFERENCE("rdquo", 0x201D), REFERENCE("ndash", 0x2013), REFERENCE("mdash", 0x2014),
};
constexpr uint8_t kReferenceCount = sizeof kReferences / sizeof *kReferences;
constexpr uint8_t kCountWithoutSemicolon = 5;

// The character of the name that was read, if it is in the first `count` rows; else 0.
uint16_t look_up_reference(uint8_t count) {
  for (const Reference* row = kReferences; count; ++row, --count) {
    if (pgm_read_word(&row->hash) != state.hash) continue;
    if (name_is(row->name)) return pgm_read_word(&row->code_point);
  }
  return 0;
}

Progress keep(uint8_t c) {
  state.name[state.name_length++] = c;
  return Progress::kNeedsMore;
}

Progress write_as_typed() {
  write_ascii('&');
  for (uint8_t i = 0; i < state.name_length; ++i) write_ascii(state.name[i]);
  return Progress::kEndedBeforeByte;
}

Progress end_reference(CodePoint code_point, uint8_t next) {
  write_character(code_point);
  return next == ';' ? Progress::kEndedWithByte : Progress::kEndedBeforeByte;
}

Progress continue_name(uint8_t c) {
  State& state = by_pointer(tagparse::state);
  const uint8_t length = state.name_length;
  if (length == 0 && c == '#') {
    state.reference_kind = ReferenceKind::kNumberOpen;
    return keep(c);
  }
  if (is_letter(c) || (length && is_digit(c))) {
    if (length == kLongestReferenceName) return write_as_typed();
    state.hash = reference_hash_step(state.hash, c);
    return keep(c);
  }
  const bool in_url = state.link == Link::kInUrl;
  if (length < kShortestReferenceName || (in_url && c == '=')) return write_as_typed();
  uint16_t code_point = look_up_reference(c == ';' ? kReferenceCount : kCountWithoutSemicolon);
  if (!code_point) {
    if (in_url || c != ';') return write_as_typed();
    code_point = kReplacementCharacter;
  }
  return end_reference(code_point, c);
}

CodePoint character_of_number(CodePoint number) {
  const bool is_surrogate = number >= 0xD800 && number <= 0xDFFF;
  if (number == 0 || number > kLastCodePoint || is_surrogate) return kReplacementCharacter;
  return number <= 0xFF ? from_windows_1252(number) : number;
}

Progress continue_number(uint8_t c) {
  State& state = by_pointer(tagparse::state);
  const ReferenceKind kind = state.reference_kind;
  if (kind == ReferenceKind::kNumberOpen && lower_letter(c) == 'x') {
    state.reference_kind = ReferenceKind::kHexOpen;
    return keep(c);
  }
  const bool is_hex = kind == ReferenceKind::kHexOpen || kind == ReferenceKind::kHex;
  uint8_t digit;
  if (is_digit(c)) {
    digit = c - '0';
  } else if (is_hex && is_between(lower_letter(c), 'a', 'f')) {
    digit = lower_letter(c) - 'a' + 10;
  } else if (kind == ReferenceKind::kNumberOpen || kind == ReferenceKind::kHexOpen) {
    return write_as_typed();
  } else {
    return end_reference(character_of_number(state.code_point), c);
  }
  state.reference_kind = is_hex ? ReferenceKind::kHex : ReferenceKind::kDecimal;
  const uint8_t base = is_hex ? 16 : 10;
  // A number that is too large stops growing, so that it cannot wrap around to a valid one.
  const CodePoint number = state.code_point;
  state.code_point = number > kLastCodePoint / 10 ? kLastCodePoint + 1 : number * base + digit;
  return Progress::kNeedsMore;
}

}  // namespace

void begin_reference() {
  State& state = by_pointer(tagparse::state);
  state.reference_kind = ReferenceKind::kName;
  state.hash = 0;
  state.name_length = 0;
  state.code_point = 0;
}

OUT_OF_LINE Progress continue_reference(uint8_t c) {
  return state.reference_kind == ReferenceKind::kName ? continue_name(c) : continue_number(c);
}

}  // namespace tagparse
