// What a response's status line and headers say. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "http/body.h"

// What names one version of a page in If-Range: an ETag in quotes, or a date. Empty for nothing.
struct Validator {
  static constexpr uint8_t kLongest = 47;

  bool is_etag() const { return text[0] == '"'; }

  char text[kLongest + 1];
};

// The charset that Content-Type names.
struct NamedCharset {
  enum class Kind : uint8_t { kNone, kUtf8, kWindows1252, kUnknown };

  Kind kind;
  // In lower case and cut, with `_` for what a serial frame could not carry.
  char label[16];
};

// What the response that began a page said of it, which holds for the responses that resume it.
struct Representation {
  NamedCharset charset;
  Validator validator;
};

struct Headers {
  enum class Match : uint8_t { kAbsent, kSame, kDifferent };

  bool is_redirect() const {
    return (status >= 301 && status <= 303) || status == 307 || status == 308;
  }

  bool begins_page() const { return status >= 200 && status < 300 && status != 206; }

  // Whatever its headers say.
  bool has_no_body() const { return status < 200 || status == 204 || status == 304; }

  http_body::Framing framing() const {
    if (is_chunked) return http_body::Framing::kChunked;
    const bool knows_length = has_length || has_no_body() || status == 206;
    return knows_length ? http_body::Framing::kLength : http_body::Framing::kUntilClose;
  }

  // 0 until the status line has given it.
  uint16_t status;
  bool has_length;
  bool is_chunked;
  bool is_compressed;
  bool location_is_too_long;
  uint32_t length;
  // Of a 206: how its ETag or Last-Modified compares with the validator of the 200 before it.
  Match validator_match;
  bool has_range;
  struct {
    uint32_t first, last, whole_length;
  } range;
};
