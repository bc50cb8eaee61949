// All that the parser remembers between two spans. But for the output, zero starts a page.
#pragma once

#include <stdint.h>

#include "sink.h"

namespace tagparse {

// kFromPage is UTF-8, until a <meta> names Windows-1252 in a page without a byte order mark.
enum class Charset : uint8_t { kUtf8, kWindows1252, kFromPage };

// What the next byte belongs to. Most are states of the WHATWG tokenizer.
enum class Mode : uint8_t {
  kPageStart,
  kText,
  kAfterCarriageReturn,
  kUtf8Sequence,
  kReference,

  kTagOpen,
  kEndTagOpen,
  kTagName,
  kBeforeAttribute,
  kSelfClosing,
  kAttributeName,
  kAfterAttributeName,
  kBeforeValue,
  kQuotedValue,
  kUnquotedValue,
  kMeta,

  kHrefName,
  kAfterHrefName,
  kBeforeUrl,
  kUrl,

  kDeclarationOpen,
  kBogusComment,
  kCommentStart,
  kComment,
  kCommentEndBang,

  kRawText,
  kRawLessThan,
  kRawTagName,
  kScriptCommentOpen,
  kScriptComment,
};

enum class Spacing : uint8_t { kNoTextYet, kAfterText, kSpacePending };

// How far the start tag of a link has got.
enum class Link : uint8_t { kNone, kBeforeHref, kInUrl, kAfterHref };

// Inside a script's <!-- -->, a <script> takes the next </script> for itself.
enum class ScriptEscape : uint8_t { kNone, kInComment, kInNestedScript };

enum class ReferenceKind : uint8_t { kName, kNumberOpen, kDecimal, kHexOpen, kHex };

#ifdef __AVR__
using CodePoint = __uint24;
#else
using CodePoint = uint32_t;
#endif

constexpr uint8_t kLongestName = sizeof "blockquote" - 1;
constexpr uint8_t kSchemeLength = sizeof "http://" - 1;

constexpr uint8_t kLongestLabel = sizeof "iso_8859-1:1987" - 1;

enum class MetaPart : uint8_t { kBeforeName, kName, kAfterName, kBeforeValue, kValue };
enum class Label : uint8_t { kNone, kWindows1252, kOther };

// The <meta> being read. meta.h has the values of `attribute` and `matched`.
struct Meta {
  MetaPart part;
  uint8_t attribute;
  uint8_t seen;  // A bit for each attribute so far.
  uint8_t quote;
  uint8_t matched;
  uint8_t label_quote;
  Label label;
  bool declares;  // It has `charset`, or the `http-equiv` that makes `content` count.
  uint8_t length;
  char word[kLongestLabel + 1];
};

struct Output {
  Sink sink;
  uint8_t* next;
  uint8_t* end;
};

struct State {
  Output output;
  Mode mode;
  Charset charset;

  // The tag or reference being read. Raw text keeps its tag's name here, to find the end tag.
  uint16_t hash;
  uint8_t name_length;  // Stops at kLongestName + 1, which no known name has.
  uint8_t name[kLongestName + 1];

  bool is_end_tag;
  uint8_t tag_action;
  uint8_t quote;    // Around the attribute value; 0 for none.
  uint8_t matched;  // How much has been seen of the word or the dashes that the mode looks for.
  Link link;
  ScriptEscape script_escape;
  ReferenceKind reference_kind;

  // The UTF-8 sequence or numeric reference being read.
  CodePoint code_point;
  uint8_t continuations_left;
  uint8_t lowest_continuation;
  uint8_t highest_continuation;
  bool may_be_byte_order_mark;
  bool has_invalid_utf8;
  bool has_read_above_ascii;  // Kept up while the charset is kFromPage.

  Spacing spacing;
  bool in_pre;

  // A URL's start is held back, in its own letter case, for as long as it could be "http://".
  bool scheme_undecided;
  uint8_t scheme_length;
  uint8_t scheme[kSchemeLength];

  Meta meta;
};

}  // namespace tagparse
