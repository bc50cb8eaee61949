// Writes characters and codes to the sink, by the rules for whitespace and for URLs.
#pragma once

#include "../tagcodes.h"
#include "ascii.h"
#include "flash.h"
#include "span.h"
#include "state.h"

namespace tagparse {

const char kScheme[] PROGMEM = "http://";

// Hands the buffer's codes to the sink.
inline void flush_codes(State& state) {
  Output& output = state.output;
  const size_t length = output.next - output.sink.buffer;
  output.next = output.sink.buffer;
  if (length) output.sink.write(output.sink.context, output.sink.buffer, length);
}

inline void put(State& state, uint8_t byte) {
  *state.output.next++ = byte;
  if (state.output.next == state.output.end) flush_codes(state);
}

// Keeps the output's pointer in a register for a loop that calls nothing. It never fills the
// buffer: the last bytes are left to put(), which flushes it.
class FastOutput {
 public:
  explicit FastOutput(Output& output)
      : output_(output), next_(output.next), end_(low_byte(output.end)) {}
  ~FastOutput() { output_.next = next_; }

  // Comparing low bytes is quicker, and errs only by also saying no once in 256 bytes.
  bool has_room_for_two() const { return static_cast<uint8_t>(low_byte(next_) - end_) < 256 - 2; }

  void add(uint8_t byte) {
#ifdef __AVR__
    // For speed, as in Span::take().
    asm volatile("st %a0+, %1" : "+e"(next_) : "r"(byte) : "memory");
#else
    *next_++ = byte;
#endif
  }

 private:
  Output& output_;
  uint8_t* next_;
  uint8_t end_;
};

// Whitespace outside <pre>.
inline void separate_words(State& state) {
  if (state.spacing == Spacing::kAfterText) state.spacing = Spacing::kSpacePending;
}

// U+2013 to U+201D: the dashes and the quotation marks.
constexpr uint16_t kFirstPunctuation = 0x2013;
constexpr uint8_t kOther = kOtherCharacter;
const uint8_t kPunctuation[] PROGMEM = {'-',  '-',    kOther, kOther, kOther, '`',
                                        '\'', kOther, kOther, '"',    '"'};

inline uint8_t text_byte_above_ascii(CodePoint code_point) {
  if (code_point == 0x00A0) return kNoBreakSpace;
  const CodePoint place = code_point - kFirstPunctuation;
  return place < sizeof kPunctuation ? pgm_read_byte(kPunctuation + place) : kOtherCharacter;
}

inline void write_text(State& state, uint8_t byte) {
  if (state.spacing == Spacing::kSpacePending) put(state, ' ');
  state.spacing = Spacing::kAfterText;
  put(state, byte);
}

inline void write_whitespace(State& state, uint8_t c) {
  if (state.in_pre) {
    put(state, c == '\n' ? TAG_CR : ' ');
  } else {
    separate_words(state);
  }
}

inline void release_scheme(State& state) {
  if (!state.scheme_undecided) return;
  state.scheme_undecided = false;
  for (uint8_t i = 0; i < state.scheme_length; ++i) put(state, state.scheme[i]);
}

inline void write_url_ascii(State& state, uint8_t c) {
  if (!is_between(c, ' ', '~')) return;
  if (state.scheme_undecided) {
    const uint8_t length = state.scheme_length;
    if (c == ' ' && length == 0) return;
    if (lower(c) == pgm_read_byte(kScheme + length)) {
      state.scheme[length] = c;
      if (++state.scheme_length < kSchemeLength) return;
      state.scheme_undecided = false;
      c = TAG_HTTP;
    }
    release_scheme(state);
  }
  put(state, c);
}

inline void put_hex_digit(State& state, uint8_t value) {
  put(state, value < 10 ? '0' + value : 'A' - 10 + value);
}

inline void put_percent_encoded(State& state, uint8_t byte) {
  put(state, '%');
  put_hex_digit(state, byte >> 4);
  put_hex_digit(state, byte & 0x0F);
}

inline void write_url_above_ascii(State& state, CodePoint code_point) {
  release_scheme(state);
  uint8_t continuations[3];
  uint8_t* next = continuations;
  uint8_t lead_marker = 0x80;
  uint8_t lead_capacity = 0x40;
  do {
    *next++ = 0x80 | (code_point & 0x3F);
    code_point >>= 6;
    lead_marker |= lead_capacity;
    lead_capacity >>= 1;
  } while (code_point >= lead_capacity);
  put_percent_encoded(state, lead_marker | code_point);
  while (next != continuations) put_percent_encoded(state, *--next);
}

// A tag's code, which writes or discards the pending space.
TAGPARSE_CALLED inline void write_code(State& state, uint8_t code) {
  const bool is_block_code = !is_between(code, TAG_BOLD1, TAG_LINK3);
  if (is_block_code) {
    state.spacing = Spacing::kNoTextYet;
  } else if (state.spacing == Spacing::kSpacePending) {
    state.spacing = Spacing::kNoTextYet;
    put(state, ' ');
  }
  if (code == TAG_PRE) state.in_pre = true;
  if (code == TAG_PRE2) state.in_pre = false;
  put(state, code);
}

// This and write_character() go to the URL if one is open, else to the text.
TAGPARSE_CALLED inline void write_ascii(State& state, uint8_t c) {
  if (state.link == Link::kInUrl) {
    write_url_ascii(state, c);
  } else if (is_visible(c)) {
    write_text(state, c);
  } else if (is_whitespace(c)) {
    write_whitespace(state, c);
  }
}

TAGPARSE_CALLED inline void write_character(State& state, CodePoint code_point) {
  if (code_point < 0x80) {
    write_ascii(state, code_point);
  } else if (state.link == Link::kInUrl) {
    write_url_above_ascii(state, code_point);
  } else {
    write_text(state, text_byte_above_ascii(code_point));
  }
}

inline void begin_url(State& state) {
  state.link = Link::kInUrl;
  state.scheme_undecided = true;
  state.scheme_length = 0;
}

TAGPARSE_CALLED inline void end_url(State& state) {
  release_scheme(state);
  state.link = Link::kAfterHref;
}

}  // namespace tagparse
