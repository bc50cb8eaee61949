#include "tagcharset.h"

#include "tagascii.h"
#include "tagflash.h"
#include "tagstate.h"
#include "tagwriter.h"

namespace tagparse {
namespace {

constexpr uint16_t kByteOrderMark = 0xFEFF;

const uint16_t kWindows1252From0x80[32] PROGMEM = {
    0x20AC, 0x0081, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008D, 0x017D, 0x008F, 0x0090, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x009D, 0x017E, 0x0178,
};

void end_sequence(CodePoint code_point) {
  if (!state.may_be_byte_order_mark || code_point != kByteOrderMark) write_character(code_point);
  state.may_be_byte_order_mark = false;
}

}  // namespace

OUT_OF_LINE uint16_t from_windows_1252(uint8_t byte) {
  return is_between(byte, 0x80, 0x9F) ? pgm_read_word(&kWindows1252From0x80[byte - 0x80]) : byte;
}

bool begin_character(uint8_t byte) {
  if (state.charset == Charset::kWindows1252) {
    write_character(from_windows_1252(byte));
    return false;
  }
  if (!is_between(byte, 0xC2, 0xF4)) {
    write_character(kReplacementCharacter);
    return false;
  }
  // The narrower ranges exclude overlong forms, surrogates and values above U+10FFFF.
  State& sequence = by_pointer(state);
  sequence.lowest_continuation = byte == 0xE0 ? 0xA0 : byte == 0xF0 ? 0x90 : 0x80;
  sequence.highest_continuation = byte == 0xED ? 0x9F : byte == 0xF4 ? 0x8F : 0xBF;
  sequence.continuations_left = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3;
  sequence.code_point = static_cast<uint8_t>(byte - (byte < 0xE0 ? 0xC0 : byte & 0xF0));
  return true;
}

Progress continue_utf8(uint8_t byte) {
  State& state = by_pointer(tagparse::state);
  if (byte < state.lowest_continuation || byte > state.highest_continuation) {
    end_sequence(kReplacementCharacter);
    return Progress::kEndedBeforeByte;
  }
  state.lowest_continuation = 0x80;
  state.highest_continuation = 0xBF;
  state.code_point = state.code_point << 6 | (byte & 0x3F);
  if (--state.continuations_left) return Progress::kNeedsMore;
  end_sequence(state.code_point);
  return Progress::kEndedWithByte;
}

}  // namespace tagparse
