#include "http/fields.h"

#include <string.h>

#include "http/date.h"
#include "tagparse/labels.h"

namespace {

// The labels of the WHATWG Encoding Standard.
const char kUtf8Labels[] PROGMEM =
    "unicode-1-1-utf-8\0unicode11utf8\0unicode20utf8\0utf-8\0utf8\0x-unicode20utf8\0";

// IANA's, and others that servers have used. Browsers ignore values such as `none` and `UTF-8`.
const char kContentCodings[] PROGMEM =
    "aes128gcm\0br\0compress\0dcb\0dcz\0deflate\0exi\0gzip\0pack200-gzip\0x-compress\0x-gzip\0"
    "zstd\0bzip2\0lzma\0xz\0";

// A date names a version only if the page cannot have changed twice within that second. RFC 9110
// (8.8.2.2) asks for a margin that covers two clocks; this is the one that RFC 7232 gave.
constexpr uint8_t kLeastAgeOfDate = 60;

bool is_plain(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || c == '-' || c == '.' || c == ':';
}

}  // namespace

Field field_named(const char* name) {
  return static_cast<Field>(find_word(PSTR(FOR_EACH_FIELD(WORD_TEXT)), name));
}

void Fields::begin(uint16_t status) {
  headers = {};
  headers.status = status;
  if (headers.begins_page()) page_ = {};
}

bool Fields::take_length(const char* value) {
  uint32_t length;
  if (!read_decimal(value, length) || *value) return false;
  if (headers.has_length && length != headers.length) return false;
  headers.has_length = true;
  headers.length = length;
  return true;
}

void Fields::take_range(const char* value) {
  while (*value && !is_digit(*value)) value++;  // Past `bytes `, which some write as `bytes=`.
  headers.has_range = read_decimal(value, headers.range.first) && *value++ == '-' &&
                      read_decimal(value, headers.range.last) && *value++ == '/' &&
                      read_decimal(value, headers.range.whole_length);
}

void Fields::take_parameter(const char* value) {
  using Kind = NamedCharset::Kind;
  NamedCharset& charset = page_.charset;
  if (charset.kind != Kind::kNone || !skip_prefix(value, PSTR("charset"))) return;
  while (is_blank(*value)) value++;
  if (*value++ != '=') return;
  while (is_blank(*value)) value++;
  if (!*value) return;
  charset.kind = is_listed(kUtf8Labels, value)         ? Kind::kUtf8
                 : tagparse::names_windows_1252(value) ? Kind::kWindows1252
                                                       : Kind::kUnknown;
  for (uint8_t i = 0; value[i] && i < sizeof charset.label - 1; i++) {
    charset.label[i] = is_plain(value[i]) ? value[i] : '_';
  }
}

// `value` is empty if it was too long to keep.
void Fields::take_validator(Field field, const char* value) {
  const bool is_etag = field == Field::kEtag;
  // An ETag where the page had only a date speaks of another version too.
  if (headers.status == 206 && (is_etag || !page_.validator.is_etag())) {
    const bool is_same = *value && strcmp(value, page_.validator.text) == 0;
    if (headers.validator_match == Headers::Match::kDifferent) return;
    headers.validator_match = is_same ? Headers::Match::kSame : Headers::Match::kDifferent;
  } else if (headers.status == 200 && is_etag) {
    // A weak one begins with W/. It is of no use, and yet rules the date out (RFC 9110, 13.1.5).
    has_etag_ = true;
    strcpy(page_.validator.text, value);
    if (!page_.validator.is_etag()) page_.validator.text[0] = 0;
  } else if (headers.status == 200 && !has_etag_) {
    modified_at_ = rank_of_date(value);
    strcpy(page_.validator.text, value);
  }
}

bool Fields::take(Field field, const char* value, bool is_cut) {
  if (headers.has_no_body()) return true;
  switch (field) {
    case Field::kLength:
      return take_length(value);
    case Field::kRange:
      take_range(value);
      break;
    case Field::kType:
      if (headers.begins_page()) take_parameter(value);
      break;
    case Field::kContentCoding:
      headers.is_compressed |= is_listed(kContentCodings, value);
      break;
    case Field::kTransferCoding:
      if (strcmp_P(value, PSTR("chunked")) == 0) {
        headers.is_chunked = true;
      } else if (strcmp_P(value, PSTR("identity")) != 0) {
        headers.is_compressed = true;
      }
      break;
    case Field::kEtag:
    case Field::kLastModified:
      take_validator(field, is_cut ? "" : value);
      break;
    case Field::kDate:
      sent_at_ = rank_of_date(value);
      break;
    default:
      break;
  }
  return true;
}

void Fields::end() {
  const bool date_is_strong = modified_at_ && sent_at_ >= modified_at_ + kLeastAgeOfDate;
  if (headers.status == 200 && !has_etag_ && !date_is_strong) page_.validator.text[0] = 0;
}
