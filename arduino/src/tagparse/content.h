// The modes that write characters: text and URLs, with their references and UTF-8 sequences.
// Like every mode, each takes a span that is not empty and returns the mode for the next byte.
#pragma once

#include <stdint.h>

#include "../tagcodes.h"
#include "ascii.h"
#include "charset.h"
#include "reference.h"
#include "span.h"
#include "state.h"
#include "writer.h"

namespace tagparse {

inline Mode read_page_start(State& state, Span& span) {
  const uint8_t c = span.take();
  if (c != 0xEF) {
    span.put_back();
    return Mode::kText;
  }
  state.may_be_byte_order_mark = true;
  return begin_character(state, c) ? Mode::kUtf8Sequence : Mode::kText;
}

inline bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }

// Skips the rest of a UTF-8 sequence if it is plainly a valid kOtherCharacter, as most letters of
// the world are. The characters with a byte of their own begin with 0xC2 or 0xE2.
inline bool skip_other_character(const State& state, Span& span, uint8_t lead) {
  if (state.charset != Charset::kUtf8 || span.size() < 2) return false;
  if (lead < 0xC3 || !is_continuation(span.peek(0))) return false;
  if (lead >= 0xE0) {
    if (lead == 0xE2 || lead == 0xED || lead > 0xEF || !is_continuation(span.peek(1))) return false;
    if (lead == 0xE0 && span.peek(0) < 0xA0) return false;
    span.skip(1);
  }
  span.skip(1);
  return true;
}

// A short cut through the common cases of read_text(), which stops before any other byte.
// A space in <pre> passes for a text byte here: no space can become pending before the </pre>.
inline void copy_plain_text(State& state, Span& span) {
  FastOutput output(state.output);
  Spacing spacing = state.spacing;
  const bool in_pre = state.in_pre;
  do {
    if (!output.has_room_for_two()) break;
    uint8_t c = span.take();
    if (!is_between(c, '=', '~')) {
      if (!in_pre && is_whitespace(c)) {
        if (spacing == Spacing::kAfterText) spacing = Spacing::kSpacePending;
        continue;
      }
      if (!is_ascii(c) && skip_other_character(state, span, c)) {
        c = kOtherCharacter;
      } else if (c < ' ' || c >= '<' || c == '&') {
        span.put_back();
        break;
      }
    }
    if (spacing == Spacing::kSpacePending) output.add(' ');
    spacing = Spacing::kAfterText;
    output.add(c);
  } while (!span.empty());
  state.spacing = spacing;
}

inline Mode read_text(State& state, Span& span) {
  copy_plain_text(state, span);
  if (span.empty()) return Mode::kText;
  const uint8_t c = span.take();
  if (c == '<') return Mode::kTagOpen;
  if (c == '&') {
    begin_reference(state);
    return Mode::kReference;
  }
  if (!is_ascii(c)) return begin_character(state, c) ? Mode::kUtf8Sequence : Mode::kText;
  write_ascii(state, c == '\r' ? '\n' : c);
  return c == '\r' ? Mode::kAfterCarriageReturn : Mode::kText;
}

inline Mode read_after_carriage_return(Span& span) {
  if (span.take() != '\n') span.put_back();
  return Mode::kText;
}

// A short cut through the common case of read_url(), which stops before any other byte.
inline void copy_plain_url(State& state, Span& span, uint8_t closer) {
  FastOutput output(state.output);
  do {
    if (!output.has_room_for_two()) break;
    const uint8_t c = span.take();
    if (!is_visible(c) || c == closer || c == '&') {
      span.put_back();
      break;
    }
    output.add(c);
  } while (!span.empty());
}

inline Mode read_url(State& state, Span& span) {
  const uint8_t quote = state.quote;
  const uint8_t closer = quote ? quote : '>';
  do {
    if (!state.scheme_undecided) {
      copy_plain_url(state, span, closer);
      if (span.empty()) break;
    }
    const uint8_t c = span.take();
    if (c == closer || (!quote && is_whitespace(c))) {
      if (!quote) span.put_back();
      end_url(state);
      return Mode::kBeforeAttribute;
    }
    if (c == '&') {
      begin_reference(state);
      return Mode::kReference;
    }
    if (!is_ascii(c)) return begin_character(state, c) ? Mode::kUtf8Sequence : Mode::kUrl;
    write_ascii(state, c);
  } while (!span.empty());
  return Mode::kUrl;
}

// For the modes kUtf8Sequence and kReference.
inline Mode read_rest_of_character(State& state, Span& span, Mode mode) {
  do {
    const uint8_t c = span.take();
    const Progress progress =
        mode == Mode::kReference ? continue_reference(state, c) : continue_utf8(state, c);
    if (progress == Progress::kNeedsMore) continue;
    if (progress == Progress::kEndedBeforeByte) span.put_back();
    return state.link == Link::kInUrl ? Mode::kUrl : Mode::kText;
  } while (!span.empty());
  return mode;
}

}  // namespace tagparse
