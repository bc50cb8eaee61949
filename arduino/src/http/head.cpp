#include "http_head.h"

#include <string.h>

#include "words.h"

namespace http_head {

char etag[48];

namespace {

const char kHeaders[] PROGMEM =
    "content-length\0content-range\0content-type\0content-encoding\0transfer-encoding\0"
    "etag\0location\0";
enum Header : uint8_t {
  kLength,
  kRange,
  kType,
  kContentCoding,
  kTransferCoding,
  kEtag,
  kLocation,
};
const char kValues[] PROGMEM =
    "chunked\0identity\0charset\0bytes\0windows-1252\0iso-8859-1\0latin1\0us-ascii\0";
enum Value : uint8_t { kChunked, kIdentity, kCharset, kBytes, kFirstLatinLabel };

}  // namespace

void Reader::add_to_word(char c) {
  if (word_length < sizeof word - 1) word[word_length++] = lower(c);
  word[word_length] = 0;
}

void Reader::clear_word() { word[word_length = 0] = 0; }

bool Reader::read_word_as_number() {
  number = 0;
  for (const char* digit = word; *digit; digit++) {
    if (!add_decimal(number, *digit)) return false;
  }
  return word_length && word_length < sizeof word - 1;
}

bool Reader::end_word() {
  if (!word_length) return true;
  const uint8_t value = find_word(kValues, word);
  const bool is_number = read_word_as_number();
  clear_word();
  if (header == kLength) {
    if (!is_number || (head.has_length && number != head.length)) return false;
    head.has_length = true;
    head.length = number;
  } else if (header == kRange) {
    if (is_number && head.range_numbers < 3) head.range[head.range_numbers++] = number;
  } else if (header == kType) {
    if (previous_value == kCharset) {
      head.is_windows_1252 = value >= kFirstLatinLabel && value != kNoWord;
    }
  } else if (header == kTransferCoding && value == kChunked) {
    head.is_chunked = true;
  } else if (value != kIdentity) {
    head.is_compressed = true;
  }
  previous_value = value;
  return true;
}

bool Reader::separates_words(char c) const {
  return c == ' ' || c == '\t' || c == ',' || c == ';' || c == '=' || c == '"' || c == '\n' ||
         (header == kRange && (c == '-' || c == '/'));
}

void Reader::keep(char* text, uint8_t size, char c) {
  if (c == '\n') {
    while (text_length && text[text_length - 1] == ' ') text_length--;
  } else if (text_length < size - 1) {
    text[text_length++] = c;
  } else {
    text_is_lost = true;
  }
  text[text_length] = 0;
}

void Reader::take_etag(char c) {
  if (head.status == 200) {
    keep(etag, sizeof etag, c);
    // A weak one begins with W/.
    if (c == '\n' && (text_is_lost || etag[0] != '"')) etag[0] = 0;
  } else if (c == '\n') {
    head.has_same_etag = text_length && !text_is_lost && !etag[text_length];
  } else if (c && c == etag[text_length]) {
    text_length++;
  } else if (c != ' ') {
    text_is_lost = true;
  }
}

bool Reader::take_value(char c) {
  if (header == kEtag || header == kLocation) {
    if (!text_length && (c == ' ' || c == '\t')) return true;
    if (header == kEtag) {
      take_etag(c);
    } else if (head.is_redirect) {
      keep(location_text, kLocationSize, c);
      head.location_is_too_long = text_is_lost;
    }
  } else if (header != kNoWord) {
    if (separates_words(c)) return end_word();
    add_to_word(c);
  }
  return true;
}

Status Reader::take_status_line(char c) {
  if (c != ' ' && c != '\n') {
    add_to_word(c);
    return word_length < sizeof "HTTP/1.1" ? Status::kUnfinished : Status::kBadResponse;
  }
  if (part == Part::kVersion) {
    if (!word_length && c == '\n') return Status::kUnfinished;
    if (c == '\n' || !has_prefix(word, PSTR("http/1."))) return Status::kBadResponse;
    part = Part::kCode;
  } else {
    if (!read_word_as_number() || number < 100 || number > 999) return Status::kBadResponse;
    const uint16_t code = head.status = number;
    head.is_redirect = (code >= 301 && code <= 303) || code == 307 || code == 308;
    if (head.is_redirect) location_text[0] = 0;
    if (code == 200) etag[0] = 0;
    header = kNoWord;
    part = c == '\n' ? Part::kLineStart : Part::kValue;
  }
  clear_word();
  return Status::kUnfinished;
}

OUT_OF_LINE void Reader::begin(char* location) {
  memset(this, 0, sizeof *this);
  location_text = location;
}

Status Reader::take(char c) {
  if (c == '\r') return Status::kUnfinished;
  if (part <= Part::kCode) return take_status_line(c);
  if (part == Part::kLineStart) {
    if (c == '\n') {
      if (head.status >= 200) return Status::kOk;
      begin(location_text);
      return Status::kUnfinished;
    }
    // A line that begins with whitespace goes on with the header before it.
    part = c == ' ' || c == '\t' ? Part::kValue : Part::kName;
  }
  if (part == Part::kValue) {
    if (c == '\n') part = Part::kLineStart;
    if (!take_value(c)) return Status::kBadResponse;
  } else if (c == ':' || c == '\n') {
    header = c == ':' ? find_word(kHeaders, word) : kNoWord;
    part = c == ':' ? Part::kValue : Part::kLineStart;
    previous_value = kNoWord;
    text_length = 0;
    text_is_lost = false;
    clear_word();
  } else {
    add_to_word(c);
  }
  return Status::kUnfinished;
}

}  // namespace http_head
