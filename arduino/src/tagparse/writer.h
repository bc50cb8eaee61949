#include "tagwriter.h"

#include "tagascii.h"
#include "tagcodes.h"
#include "tagflash.h"

namespace tagparse {
namespace {

const char kScheme[] PROGMEM = "http://";

void put(uint8_t byte) {
  uint8_t* next = code_sink::next;
  *next++ = byte;
  code_sink::next = next;
  if (next == sector + sizeof sector) code_sink::drain();
}

// U+2013 to U+201D: the dashes and the quotation marks.
constexpr uint16_t kFirstPunctuation = 0x2013;
constexpr uint8_t kOther = kOtherCharacter;
const uint8_t kPunctuation[] PROGMEM = {'-',  '-',    kOther, kOther, kOther, '`',
                                        '\'', kOther, kOther, '"',    '"'};

uint8_t text_byte_above_ascii(CodePoint code_point) {
  if (code_point == 0x00A0) return kNoBreakSpace;
  const CodePoint place = code_point - kFirstPunctuation;
  return place < sizeof kPunctuation ? pgm_read_byte(kPunctuation + place) : kOtherCharacter;
}

void write_text(uint8_t byte) {
  if (state.spacing == Spacing::kSpacePending) put(' ');
  state.spacing = Spacing::kAfterText;
  put(byte);
}

void write_whitespace(uint8_t c) {
  if (state.in_pre) {
    put(c == '\n' ? TAG_CR : ' ');
  } else {
    separate_words();
  }
}

void release_scheme() {
  if (!state.scheme_undecided) return;
  state.scheme_undecided = false;
  for (uint8_t i = 0; i < state.scheme_length; ++i) put(state.scheme[i]);
}

void write_url_ascii(uint8_t c) {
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
    release_scheme();
  }
  put(c);
}

OUT_OF_LINE void put_hex_digit(uint8_t value) { put(value < 10 ? '0' + value : 'A' - 10 + value); }

void put_percent_encoded(uint8_t byte) {
  put('%');
  put_hex_digit(byte >> 4);
  put_hex_digit(byte & 0x0F);
}

void write_url_above_ascii(CodePoint code_point) {
  release_scheme();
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
  put_percent_encoded(lead_marker | code_point);
  while (next != continuations) put_percent_encoded(*--next);
}

}  // namespace

void write_code(uint8_t code) {
  const bool is_block_code = !is_between(code, TAG_BOLD1, TAG_LINK3);
  if (is_block_code) {
    state.spacing = Spacing::kNoTextYet;
  } else if (state.spacing == Spacing::kSpacePending) {
    state.spacing = Spacing::kNoTextYet;
    put(' ');
  }
  if (code == TAG_PRE) state.in_pre = true;
  if (code == TAG_PRE2) state.in_pre = false;
  put(code);
}

void write_ascii(uint8_t c) {
  if (state.link == Link::kInUrl) {
    write_url_ascii(c);
  } else if (is_visible(c)) {
    write_text(c);
  } else if (is_whitespace(c)) {
    write_whitespace(c);
  }
}

void write_character(CodePoint code_point) {
  if (code_point < 0x80) {
    write_ascii(code_point);
  } else if (state.link == Link::kInUrl) {
    write_url_above_ascii(code_point);
  } else {
    write_text(text_byte_above_ascii(code_point));
  }
}

void begin_url() {
  state.link = Link::kInUrl;
  state.scheme_undecided = true;
  state.scheme_length = 0;
}

void end_url() {
  release_scheme();
  state.link = Link::kAfterHref;
}

}  // namespace tagparse
