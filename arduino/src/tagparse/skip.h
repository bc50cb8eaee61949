// The modes that only look for their own end: comments, doctypes and raw text.
// Like every mode, each takes a span that is not empty and returns the mode for the next byte.
#pragma once

#include <stdint.h>

#include "ascii.h"
#include "span.h"
#include "state.h"

namespace tagparse {

// After `<!`.
inline Mode read_declaration_open(State& state, Span& span) {
  if (span.take() != '-') {
    span.put_back();
    return Mode::kBogusComment;
  }
  if (++state.matched < 2) return Mode::kDeclarationOpen;
  state.matched = 0;
  return Mode::kCommentStart;
}

// A doctype, `<?...>` or `<![CDATA[...>`.
inline Mode read_bogus_comment(Span& span) {
  return span.skip_past('>') ? Mode::kText : Mode::kBogusComment;
}

// After `<!--`, where `>` and `->` end the comment too.
inline Mode read_comment_start(State& state, Span& span) {
  const uint8_t c = span.take();
  if (c == '>') return Mode::kText;
  if (c == '-' && state.matched == 0) {
    state.matched = 1;
    return Mode::kCommentStart;
  }
  span.put_back();
  return Mode::kComment;
}

inline Mode read_comment(State& state, Span& span) {
  if (state.matched == 0) {
    if (span.skip_past('-')) state.matched = 1;
    return Mode::kComment;
  }
  const uint8_t c = span.take();
  const bool after_two_dashes = state.matched == 2;
  state.matched = c == '-' ? 2 : 0;
  if (after_two_dashes && c == '>') return Mode::kText;
  if (after_two_dashes && c == '!') return Mode::kCommentEndBang;
  return Mode::kComment;
}

// After `--!`.
inline Mode read_comment_end_bang(Span& span) {
  if (span.take() == '>') return Mode::kText;
  span.put_back();
  return Mode::kComment;
}

inline Mode read_raw_text(Span& span) {
  return span.skip_past('<') ? Mode::kRawLessThan : Mode::kRawText;
}

// What seemed to begin a tag or a comment did not.
inline Mode resume_raw_text(State& state, Span& span) {
  span.put_back();
  state.matched = 0;
  return state.script_escape == ScriptEscape::kNone ? Mode::kRawText : Mode::kScriptComment;
}

inline Mode read_raw_less_than(State& state, Span& span, bool in_script) {
  const uint8_t c = span.take();
  state.matched = 0;
  state.is_end_tag = c == '/';
  if (c == '/') return Mode::kRawTagName;
  if (state.script_escape == ScriptEscape::kInComment) {
    span.put_back();
    return Mode::kRawTagName;
  }
  if (c == '!' && in_script && state.script_escape == ScriptEscape::kNone) {
    return Mode::kScriptCommentOpen;
  }
  return resume_raw_text(state, span);
}

// Only a tag with the name of the one that began the raw text means anything.
inline Mode read_raw_tag_name(State& state, Span& span) {
  const uint8_t c = span.take();
  if (state.matched < state.name_length) {
    if (lower_letter(c) == state.name[state.matched++]) return Mode::kRawTagName;
  } else if (ends_tag_name(c)) {
    if (!state.is_end_tag) {
      state.script_escape = ScriptEscape::kInNestedScript;
    } else if (state.script_escape == ScriptEscape::kInNestedScript) {
      state.script_escape = ScriptEscape::kInComment;
    } else {
      state.script_escape = ScriptEscape::kNone;
      span.put_back();
      return Mode::kBeforeAttribute;
    }
  }
  return resume_raw_text(state, span);
}

// After `<!` in a script. The two dashes also count towards `-->`.
inline Mode read_script_comment_open(State& state, Span& span) {
  if (span.take() != '-') return resume_raw_text(state, span);
  if (++state.matched < 2) return Mode::kScriptCommentOpen;
  state.script_escape = ScriptEscape::kInComment;
  return Mode::kScriptComment;
}

inline Mode read_script_comment(State& state, Span& span) {
  uint8_t dashes = state.matched;
  do {
    const uint8_t c = span.take();
    if (c == '<') return Mode::kRawLessThan;
    if (c == '>' && dashes == 2) {
      state.script_escape = ScriptEscape::kNone;
      return Mode::kRawText;
    }
    if (c != '-') {
      dashes = 0;
    } else if (dashes < 2) {
      ++dashes;
    }
  } while (!span.empty());
  state.matched = dashes;
  return Mode::kScriptComment;
}

}  // namespace tagparse
