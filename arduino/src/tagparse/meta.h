// Reads the attributes of a <meta> for the page's charset, as the HTML standard's prescan does.
#pragma once

#include "ascii.h"
#include "flash.h"
#include "labels.h"
#include "span.h"
#include "state.h"

namespace tagparse {

// The places of kMetaWords.
enum MetaWord : uint8_t { kOtherWord, kCharset, kContent, kHttpEquiv, kContentType, kUserDefined };
const char kMetaWords[] PROGMEM = "charset\0content\0http-equiv\0content-type\0x-user-defined\0";

// Meta::matched counts the letters of `charset` in the value of `content`, and then goes on so.
enum ContentPart : uint8_t { kBeforeEquals = sizeof "charset" - 1, kBeforeLabel, kLabel, kRest };

// Space around a label does not count. A word that is too long, or has a gap, matches nothing.
inline void add_to_word(Meta& meta, uint8_t c) {
  if (is_whitespace(c) && meta.attribute != kHttpEquiv) {
    if (meta.length) meta.length = kLongestLabel;
  } else if (meta.length == kLongestLabel) {
    meta.word[0] = '?';
  } else {
    meta.word[meta.length++] = c ? c : '?';
    meta.word[meta.length] = 0;
  }
}

inline uint8_t end_word(Meta& meta) {
  const uint8_t word = place_in(kMetaWords, meta.word);
  meta.length = meta.word[0] = 0;
  return word;
}

inline void end_label(Meta& meta) {
  meta.matched = kRest;
  if (!meta.length) return;
  const bool is_1252 = names_windows_1252(meta.word);
  // In a <meta>, x-user-defined means Windows-1252 too.
  meta.label = end_word(meta) == kUserDefined || is_1252 ? Label::kWindows1252 : Label::kOther;
}

// As in `text/html; charset="latin1"`.
inline void take_content(Meta& meta, uint8_t c) {
  const uint8_t matched = meta.matched;
  if (matched == kRest) return;
  if (matched >= kBeforeLabel) {
    if (matched == kBeforeLabel) {
      if (is_whitespace(c)) return;
      meta.matched = kLabel;
      if (c == '"' || c == '\'') {
        meta.label_quote = c;
        return;
      }
    }
    const bool is_end = meta.label_quote ? c == meta.label_quote : c == ';' || is_whitespace(c);
    is_end ? end_label(meta) : add_to_word(meta, c);
  } else if (c == (matched == kBeforeEquals ? '=' : pgm_read_byte(kMetaWords + matched))) {
    meta.matched++;
  } else if (matched != kBeforeEquals || !is_whitespace(c)) {
    meta.matched = c == 'c';
  }
}

// Of two attributes with one name the first counts, and `charset` overrules `content`.
inline void end_meta_name(Meta& meta) {
  uint8_t attribute = end_word(meta);
  const uint8_t bit = 1 << attribute;
  if (meta.seen & bit) attribute = kOtherWord;
  meta.seen |= bit;
  meta.attribute = attribute;
  if (attribute != kCharset) return;
  meta.seen |= 1 << kContent;
  meta.label = Label::kNone;
  meta.declares = true;
}

inline void end_meta_value(Meta& meta) {
  const uint8_t attribute = meta.attribute;
  // A label whose quote is left open does not count.
  if (attribute == kCharset || (attribute == kContent && !meta.label_quote)) end_label(meta);
  if (end_word(meta) == kContentType && attribute == kHttpEquiv) meta.declares = true;
}

// False for the tag's `>`. The parts are the modes of any other tag, and end where those do.
inline bool take_meta_byte(Meta& meta, uint8_t c) {
  const bool is_space = is_whitespace(c);
  MetaPart& part = meta.part;
  if (part == MetaPart::kBeforeValue) {
    if (is_space) return true;
    part = MetaPart::kValue;
    meta.quote = c == '"' || c == '\'' ? c : 0;
    if (meta.quote) return true;
  }
  if (part == MetaPart::kValue) {
    if (meta.quote ? c != meta.quote : !is_space && c != '>') {
      meta.attribute == kContent ? take_content(meta, c) : add_to_word(meta, c);
      return true;
    }
    end_meta_value(meta);
    part = MetaPart::kBeforeName;
  } else if (is_space || c == '/' || c == '>' || (c == '=' && part != MetaPart::kBeforeName)) {
    if (part == MetaPart::kName) {
      end_meta_name(meta);
      part = MetaPart::kAfterName;
    }
    if (!is_space) part = c == '=' ? MetaPart::kBeforeValue : MetaPart::kBeforeName;
  } else {
    part = MetaPart::kName;
    add_to_word(meta, c);
  }
  return c != '>';
}

// The first label decides. Those of other encodings are not known, and leave the page as UTF-8.
TAGPARSE_CALLED inline Mode read_meta(State& state, uint8_t c) {
  Meta& meta = state.meta;
  if (take_meta_byte(meta, lower(c))) return Mode::kMeta;
  if (meta.declares && meta.label != Label::kNone) {
    state.charset = Charset::kUtf8;
    if (meta.label == Label::kWindows1252) {
      state.charset = Charset::kWindows1252;
      state.has_invalid_utf8 = state.has_read_above_ascii;
    }
  }
  meta = {};
  return Mode::kText;
}

}  // namespace tagparse
