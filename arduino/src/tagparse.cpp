// Tags and their codes, and the loop that hands each span to the modes.
// The codes and the hash come from the PIP Arduino browser (Chris Anderson, 2014).
#include "tagparse.h"

#include "tagcodes.h"
#include "tagparse/ascii.h"
#include "tagparse/content.h"
#include "tagparse/flash.h"
#include "tagparse/meta.h"
#include "tagparse/skip.h"
#include "tagparse/span.h"
#include "tagparse/state.h"
#include "tagparse/writer.h"

namespace tagparse {
namespace {

// A tag's action is its code, or one of these.
constexpr uint8_t kNothing = 0;
constexpr uint8_t kSeparator = 1;
constexpr uint8_t kRawContent = 2;
constexpr uint8_t kScriptContent = 3;
constexpr uint8_t kMetaTag = 4;

struct Row {
  char name[kLongestName + 1];
  uint8_t start_action;
  uint8_t end_action;
};

// Names in lower case. The tables in flash are computed from this one when compiling.
constexpr Row kTags[] = {
    {"a", TAG_LINK1, TAG_LINK3},
    {"p", TAG_CR, TAG_CR},
    {"br", TAG_CR, kNothing},
    {"ul", TAG_CR, TAG_CR},
    {"ol", TAG_CR, TAG_CR},
    {"li", TAG_LIST, TAG_CR},
    {"hr", TAG_HR, kNothing},
    {"h1", TAG_HEADING1, TAG_HEADING2},
    {"h2", TAG_HEADING1, TAG_HEADING2},
    {"h3", TAG_HEADING1, TAG_HEADING2},
    {"h4", TAG_HEADING1, TAG_HEADING2},
    {"h5", TAG_HEADING1, TAG_HEADING2},
    {"h6", TAG_HEADING1, TAG_HEADING2},
    {"b", TAG_BOLD1, TAG_BOLD2},
    {"strong", TAG_BOLD1, TAG_BOLD2},
    {"pre", TAG_PRE, TAG_PRE2},

    {"article", kSeparator, kSeparator},
    {"aside", kSeparator, kSeparator},
    {"blockquote", kSeparator, kSeparator},
    {"dd", kSeparator, kSeparator},
    {"div", kSeparator, kSeparator},
    {"dt", kSeparator, kSeparator},
    {"footer", kSeparator, kSeparator},
    {"header", kSeparator, kSeparator},
    {"nav", kSeparator, kSeparator},
    {"option", kSeparator, kSeparator},
    {"section", kSeparator, kSeparator},
    {"table", kSeparator, kSeparator},
    {"td", kSeparator, kSeparator},
    {"th", kSeparator, kSeparator},
    {"tr", kSeparator, kSeparator},

    {"script", kScriptContent, kNothing},
    {"style", kRawContent, kNothing},
    {"title", kRawContent, kNothing},
    {"textarea", kRawContent, kNothing},
    {"iframe", kRawContent, kNothing},
    {"noembed", kRawContent, kNothing},

    {"meta", kMetaTag, kNothing},
};

constexpr uint8_t kRowCount = sizeof kTags / sizeof *kTags;

// A row as it is in flash, where the next follows the NUL of its name.
struct Tag {
  uint8_t start_action;
  uint8_t end_action;
  char name[1];
};

constexpr uint8_t packed_size(const char* name) {
  return *name ? 1 + packed_size(name + 1) : sizeof(Tag);
}

constexpr uint16_t packed_start(uint8_t row) {
  return row ? packed_start(row - 1) + packed_size(kTags[row - 1].name) : 0;
}

constexpr uint8_t packed_byte_from(const Row* row, uint16_t at) {
  return at == 0                       ? row->start_action
         : at == 1                     ? row->end_action
         : at < packed_size(row->name) ? row->name[at - 2]
                                       : packed_byte_from(row + 1, at - packed_size(row->name));
}

constexpr uint8_t packed_byte(uint16_t at) { return packed_byte_from(kTags, at); }

constexpr auto kPackedTags PROGMEM = make_table<packed_start(kRowCount)>(packed_byte);
constexpr auto kPackedStarts PROGMEM = make_table<kRowCount>(packed_start);

constexpr uint16_t tag_hash_step(uint16_t hash, uint8_t lower_case) {
  return (hash << 1) + lower_case - 32;
}

constexpr uint16_t tag_hash(const char* name, uint16_t hash) {
  return *name ? tag_hash(name + 1, tag_hash_step(hash, *name)) : hash;
}

constexpr uint16_t hash_before_name(bool is_end_tag) {
  return is_end_tag ? tag_hash_step(0, '/') : 0;
}

// The index is a hash table with chains. Entry 2n is the start tag of row n, 2n + 1 its end tag.
constexpr uint8_t kEntryCount = 2 * kRowCount;
constexpr uint8_t kBucketCount = 64;

struct Entry {
  uint16_t hash;
  uint8_t next_in_bucket;
};

constexpr uint16_t entry_hash(uint8_t entry) {
  return tag_hash(kTags[entry / 2].name, hash_before_name(entry % 2));
}

// kEntryCount if there is none.
constexpr uint8_t first_in_bucket(uint8_t bucket, uint8_t from) {
  return from == kEntryCount || entry_hash(from) % kBucketCount == bucket
             ? from
             : first_in_bucket(bucket, from + 1);
}

constexpr uint8_t make_bucket(uint8_t bucket) { return first_in_bucket(bucket, 0); }

constexpr Entry make_entry(uint8_t entry) {
  return {entry_hash(entry), first_in_bucket(entry_hash(entry) % kBucketCount, entry + 1)};
}

constexpr auto kBuckets PROGMEM = make_table<kBucketCount>(make_bucket);
constexpr auto kEntries PROGMEM = make_table<kEntryCount>(make_entry);

// Hashes collide (`/h5` with `li`), so a match counts only once the name confirms it.
bool is_confirmed(const State& state, const Tag& tag, bool is_end_tag) {
  return is_end_tag == state.is_end_tag && name_is(state, tag.name);
}

// The action for the name that was read.
uint8_t look_up_tag(const State& state, uint16_t hash) {
  uint8_t entry = pgm_read_byte(&kBuckets.items[hash % kBucketCount]);
  for (; entry != kEntryCount; entry = pgm_read_byte(&kEntries.items[entry].next_in_bucket)) {
    if (pgm_read_word(&kEntries.items[entry].hash) != hash) continue;
    const uint16_t start = pgm_read_word(&kPackedStarts.items[entry / 2]);
    const Tag& tag = *reinterpret_cast<const Tag*>(kPackedTags.items + start);
    const bool is_end_tag = entry % 2;
    if (!is_confirmed(state, tag, is_end_tag)) continue;
    return pgm_read_byte(is_end_tag ? &tag.end_action : &tag.start_action);
  }
  return kNothing;
}

Mode begin_tag_name(State& state, Span& span, bool is_end_tag) {
  span.put_back();
  state.is_end_tag = is_end_tag;
  state.hash = hash_before_name(is_end_tag);
  state.name_length = 0;
  return Mode::kTagName;
}

// After `<`.
Mode read_tag_open(State& state, Span& span) {
  const uint8_t c = span.take();
  if (is_letter(c)) return begin_tag_name(state, span, false);
  if (c == '/') return Mode::kEndTagOpen;
  if (c == '?') return Mode::kBogusComment;
  if (c == '!') {
    state.matched = 0;
    return Mode::kDeclarationOpen;
  }
  span.put_back();
  write_ascii(state, '<');
  return Mode::kText;
}

// After `</`.
Mode read_end_tag_open(State& state, Span& span) {
  if (is_letter(span.take())) return begin_tag_name(state, span, true);
  span.put_back();
  return Mode::kBogusComment;
}

// A link's code cannot wait for the `>`, because its URL is written as it arrives.
TAGPARSE_CALLED Mode end_tag_name(State& state, uint16_t hash) {
  uint8_t action = look_up_tag(state, hash);
  if (action == TAG_LINK1) {
    write_code(state, TAG_LINK1);
    state.link = Link::kBeforeHref;
    action = TAG_LINK2;
  } else if (action == kMetaTag) {
    if (state.charset == Charset::kFromPage) return Mode::kMeta;
    action = kNothing;
  }
  state.tag_action = action;
  return Mode::kBeforeAttribute;
}

Mode read_tag_name(State& state, Span& span) {
  uint16_t hash = state.hash;
  uint8_t length = state.name_length;
  do {
    uint8_t c = span.take();
    if (c < 'a') {
      if (ends_tag_name(c)) {
        span.put_back();
        state.name_length = length;
        return end_tag_name(state, hash);
      }
      c = lower(c);
    }
    hash = tag_hash_step(hash, c);
    if (length < sizeof state.name) state.name[length++] = c;
  } while (!span.empty());
  state.hash = hash;
  state.name_length = length;
  return Mode::kTagName;
}

// At the `>`.
TAGPARSE_CALLED Mode close_tag(State& state, bool self_closed) {
  const uint8_t action = state.tag_action;
  state.link = Link::kNone;
  if (action == kNothing) return Mode::kText;
  if (action == kSeparator) {
    if (!state.in_pre) separate_words(state);
  } else if (action == kRawContent || action == kScriptContent) {
    if (!self_closed && !state.is_end_tag) return Mode::kRawText;
  } else {
    write_code(state, action);
  }
  return Mode::kText;
}

Mode read_before_attribute(State& state, Span& span) {
  uint8_t c;
  while (is_whitespace(c = span.take())) {
    if (span.empty()) return Mode::kBeforeAttribute;
  }
  if (c == '>') return close_tag(state, false);
  if (c == '/') return Mode::kSelfClosing;
  if (state.link != Link::kBeforeHref || lower_letter(c) != 'h') return Mode::kAttributeName;
  state.matched = 1;
  return Mode::kHrefName;
}

// After a `/` in a tag.
Mode read_self_closing(State& state, Span& span) {
  if (span.take() == '>') return close_tag(state, true);
  span.put_back();
  return Mode::kBeforeAttribute;
}

Mode read_attribute_name(Span& span) {
  do {
    const uint8_t c = span.take();
    if (c > '>') continue;
    if (c == '=') return Mode::kBeforeValue;
    if (ends_tag_name(c)) {
      span.put_back();
      return Mode::kAfterAttributeName;
    }
  } while (!span.empty());
  return Mode::kAttributeName;
}

const char kHref[] PROGMEM = "href";

// The name of a link's attribute, for as long as it could be `href`.
Mode read_href_name(State& state, Span& span) {
  uint8_t matched = state.matched;
  do {
    const uint8_t c = span.take();
    if (lower_letter(c) != pgm_read_byte(kHref + matched)) {
      span.put_back();
      const bool is_href = matched == sizeof kHref - 1 && (c == '=' || ends_tag_name(c));
      if (!is_href) return Mode::kAttributeName;
      state.link = Link::kAfterHref;
      return Mode::kAfterHrefName;
    }
    ++matched;
  } while (!span.empty());
  state.matched = matched;
  return Mode::kHrefName;
}

// For the modes kAfterAttributeName and kAfterHrefName.
Mode read_after_name(Span& span, Mode mode) {
  const uint8_t c = span.take();
  if (c == '=') return mode == Mode::kAfterHrefName ? Mode::kBeforeUrl : Mode::kBeforeValue;
  if (is_whitespace(c)) return mode;
  span.put_back();
  return Mode::kBeforeAttribute;
}

// For the modes kBeforeValue and kBeforeUrl.
Mode read_before_value(State& state, Span& span, Mode mode) {
  uint8_t quote = span.take();
  if (quote != '"' && quote != '\'') {
    if (is_whitespace(quote)) return mode;
    span.put_back();
    quote = 0;
  }
  state.quote = quote;
  if (mode == Mode::kBeforeValue) return quote ? Mode::kQuotedValue : Mode::kUnquotedValue;
  begin_url(state);
  return Mode::kUrl;
}

Mode read_quoted_value(State& state, Span& span) {
  return span.skip_past(state.quote) ? Mode::kBeforeAttribute : Mode::kQuotedValue;
}

Mode read_unquoted_value(Span& span) {
  do {
    const uint8_t c = span.take();
    if (c == '>' || is_whitespace(c)) {
      span.put_back();
      return Mode::kBeforeAttribute;
    }
  } while (!span.empty());
  return Mode::kUnquotedValue;
}

// The modes of `text<tag name="value"` run into each other, since the switch costs 25 cycles.
Mode read(State& state, Span& span, Mode mode) {
  switch (mode) {
    case Mode::kText:
      mode = read_text(state, span);
      if (mode != Mode::kTagOpen || span.empty()) return mode;
      // fall through
    case Mode::kTagOpen:
      mode = read_tag_open(state, span);
      if (mode != Mode::kTagName || span.empty()) return mode;
      // fall through
    case Mode::kTagName:
      mode = read_tag_name(state, span);
      if (mode != Mode::kBeforeAttribute || span.empty()) return mode;
      // fall through
    case Mode::kBeforeAttribute:
      mode = read_before_attribute(state, span);
      if (mode != Mode::kAttributeName || span.empty()) return mode;
      // fall through
    case Mode::kAttributeName:
      mode = read_attribute_name(span);
      if (mode != Mode::kBeforeValue || span.empty()) return mode;
      // fall through
    case Mode::kBeforeUrl:
    case Mode::kBeforeValue:
      mode = read_before_value(state, span, mode);
      if (mode != Mode::kQuotedValue || span.empty()) return mode;
      // fall through
    case Mode::kQuotedValue:
      return read_quoted_value(state, span);

    case Mode::kEndTagOpen:
      return read_end_tag_open(state, span);
    case Mode::kPageStart:
      return read_page_start(state, span);
    case Mode::kAfterCarriageReturn:
      return read_after_carriage_return(span);
    case Mode::kUtf8Sequence:
    case Mode::kReference:
      return read_rest_of_character(state, span, mode);
    case Mode::kSelfClosing:
      return read_self_closing(state, span);
    case Mode::kHrefName:
      return read_href_name(state, span);
    case Mode::kAfterAttributeName:
    case Mode::kAfterHrefName:
      return read_after_name(span, mode);
    case Mode::kUnquotedValue:
      return read_unquoted_value(span);
    case Mode::kMeta:
      return read_meta(state, span.take());
    case Mode::kUrl:
      return read_url(state, span);
    case Mode::kDeclarationOpen:
      return read_declaration_open(state, span);
    case Mode::kBogusComment:
      return read_bogus_comment(span);
    case Mode::kCommentStart:
      return read_comment_start(state, span);
    case Mode::kComment:
      return read_comment(state, span);
    case Mode::kCommentEndBang:
      return read_comment_end_bang(span);
    case Mode::kRawText:
      return read_raw_text(span);
    case Mode::kRawLessThan:
      return read_raw_less_than(state, span, state.tag_action == kScriptContent);
    case Mode::kRawTagName:
      return read_raw_tag_name(state, span);
    case Mode::kScriptCommentOpen:
      return read_script_comment_open(state, span);
    case Mode::kScriptComment:
      return read_script_comment(state, span);
  }
  __builtin_unreachable();
}

// Flattened for speed; see TAGPARSE_CALLED.
__attribute__((flatten, noinline)) void read_span(State& state, const uint8_t* data,
                                                  uint8_t length) {
  Span span(data, length);
  Mode mode = state.mode;
  while (!span.empty()) mode = read(state, span, mode);
  state.mode = mode;
}

}  // namespace

void Parser::begin(const Sink& sink, Charset charset) {
  state_ = {};
  state_.output = {sink, sink.buffer, sink.buffer + sink.size};
  state_.charset = charset;
}

void Parser::feed_span(const uint8_t* data, uint8_t length) { read_span(state_, data, length); }

void Parser::flush() { flush_codes(state_); }

void Parser::finish() {
  const Mode mode = state_.mode;
  if (mode == Mode::kTagOpen || mode == Mode::kEndTagOpen) write_ascii(state_, '<');
  if (mode == Mode::kEndTagOpen) write_ascii(state_, '/');
  if (mode == Mode::kReference || mode == Mode::kUtf8Sequence) {
    // A control character ends either as the page's end does, and is itself dropped.
    const uint8_t control = 0;
    feed_span(&control, 1);
  }
  if (state_.link != Link::kNone) {
    end_url(state_);
    write_code(state_, TAG_LINK2);
  }
  flush();
}

}  // namespace tagparse
