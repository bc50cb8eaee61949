// Turns bytes above 0x7F into characters and writes them.
#pragma once

#include "ascii.h"
#include "flash.h"
#include "state.h"
#include "writer.h"

namespace tagparse {

constexpr uint16_t kByteOrderMark = 0xFEFF, kReplacementCharacter = 0xFFFD;

// What a byte did to a character that takes several.
enum class Progress : uint8_t { kNeedsMore, kEndedWithByte, kEndedBeforeByte };

const uint16_t kWindows1252From0x80[32] PROGMEM = {
    0x20AC, 0x0081, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008D, 0x017D, 0x008F, 0x0090, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x009D, 0x017E, 0x0178,
};

inline void end_sequence(State& state, CodePoint code_point) {
  if (state.may_be_byte_order_mark && code_point == kByteOrderMark) {
    state.charset = Charset::kUtf8;
  } else {
    write_character(state, code_point);
  }
  state.may_be_byte_order_mark = false;
}

inline uint16_t from_windows_1252(uint8_t byte) {
  return is_between(byte, 0x80, 0x9F) ? pgm_read_word(&kWindows1252From0x80[byte - 0x80]) : byte;
}

// True if the byte opens a UTF-8 sequence, whose other bytes go to continue_utf8().
TAGPARSE_CALLED inline bool begin_character(State& state, uint8_t byte) {
  if (state.charset == Charset::kWindows1252) {
    write_character(state, from_windows_1252(byte));
    return false;
  }
  state.has_read_above_ascii = true;
  if (!is_between(byte, 0xC2, 0xF4)) {
    state.has_invalid_utf8 = true;
    write_character(state, kReplacementCharacter);
    return false;
  }
  // The narrower ranges exclude overlong forms, surrogates and values above U+10FFFF.
  state.lowest_continuation = byte == 0xE0 ? 0xA0 : byte == 0xF0 ? 0x90 : 0x80;
  state.highest_continuation = byte == 0xED ? 0x9F : byte == 0xF4 ? 0x8F : 0xBF;
  state.continuations_left = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3;
  state.code_point = static_cast<uint8_t>(byte - (byte < 0xE0 ? 0xC0 : byte & 0xF0));
  return true;
}

TAGPARSE_CALLED inline Progress continue_utf8(State& state, uint8_t byte) {
  if (byte < state.lowest_continuation || byte > state.highest_continuation) {
    state.has_invalid_utf8 = true;
    end_sequence(state, kReplacementCharacter);
    return Progress::kEndedBeforeByte;
  }
  state.lowest_continuation = 0x80;
  state.highest_continuation = 0xBF;
  state.code_point = state.code_point << 6 | (byte & 0x3F);
  if (--state.continuations_left) return Progress::kNeedsMore;
  end_sequence(state, state.code_point);
  return Progress::kEndedWithByte;
}

}  // namespace tagparse
