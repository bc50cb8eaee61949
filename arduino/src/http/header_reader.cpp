#include "http/header_reader.h"

#include "base/words.h"

void HeaderReader::Text::clear() {
  chars[length = 0] = 0;
  is_cut = false;
}

void HeaderReader::Text::add(char c) {
  if (length == size - 1) {
    is_cut |= !is_blank(c);
  } else if (length || !is_blank(c)) {
    chars[length++] = c;
    chars[length] = 0;
  }
}

void HeaderReader::Text::trim() {
  while (length && is_blank(chars[length - 1])) chars[--length] = 0;
}

void HeaderReader::keep_location_in(char* text, uint16_t size) {
  location_ = {text, size, 0, false};
  location_.clear();
}

bool HeaderReader::take_status_line(char c) {
  if (!is_blank(c) && c != '\n') {
    item_.add(c);
    return item_.length <= sizeof "HTTP/1.1" - 1;
  }
  if (!item_.length) return c != '\n' || part_ == Part::kVersion;
  const char* text = item_.chars;
  if (part_ == Part::kVersion) {
    if (c == '\n' || !skip_prefix(text, PSTR("http/1."))) return false;
    part_ = Part::kCode;
  } else {
    uint32_t code;
    if (!read_decimal(text, code) || *text || code < 100 || code > 999) return false;
    fields_.begin(code);
    // The reason phrase is skipped as the value of no field.
    part_ = c == '\n' ? Part::kLineStart : Part::kValue;
  }
  item_.clear();
  return true;
}

void HeaderReader::take_name(char c) {
  if (c != ':' && c != '\n') return item_.add(lower(c));
  if (c == ':') field_ = field_named(item_.chars);
  if (field_ == Field::kLocation && location_.chars) location_.clear();
  part_ = c == ':' ? Part::kValue : Part::kLineStart;
  item_.clear();
}

void HeaderReader::take_location(char c) {
  if (!location_.chars) return;
  const bool is_in_fragment = location_.length && location_.chars[location_.length - 1] == '#';
  if (!is_in_fragment) location_.add(c);
}

bool HeaderReader::take_value(char c) {
  if (field_ == Field::kOther) return true;
  if (field_ == Field::kLocation) {
    take_location(c);
  } else if (!is_list(field_)) {
    item_.add(c);
  } else if (c == '"') {
    is_in_quotes_ = !is_in_quotes_;
  } else if ((c == ',' || c == ';') && !is_in_quotes_) {
    return end_item();
  } else {
    // A number's leading zeros are dropped, so that any count of them fits.
    const char* end = item_.chars + item_.length;
    const bool follows_leading_zero = field_ != Field::kType && item_.length && end[-1] == '0' &&
                                      (item_.length == 1 || !is_digit(end[-2]));
    if (follows_leading_zero && is_digit(c)) item_.length--;
    item_.add(lower(c));
  }
  return true;
}

bool HeaderReader::end_item() {
  item_.trim();
  const bool is_good = !item_.length || fields_.take(field_, item_.chars, item_.is_cut);
  item_.clear();
  return is_good;
}

bool HeaderReader::end_field() {
  const bool is_good = end_item();
  if (field_ == Field::kLocation) {
    location_.trim();
    fields_.headers.location_is_too_long = location_.is_cut;
  }
  field_ = Field::kOther;
  is_in_quotes_ = false;
  return is_good;
}

Status HeaderReader::take(char c) {
  if (c == '\r') return Status::kUnfinished;
  if (!c) c = ' ';  // As RFC 9110 asks.
  bool is_good = true;
  if (part_ == Part::kVersion || part_ == Part::kCode) {
    is_good = take_status_line(c);
  } else if (part_ == Part::kName) {
    take_name(c);
  } else if (part_ == Part::kValue && c == '\n') {
    part_ = Part::kLineStart;
  } else if (part_ == Part::kValue || is_blank(c)) {
    // A line that begins with a blank goes on with the field before it.
    part_ = Part::kValue;
    is_good = take_value(c);
  } else if (!end_field()) {
    is_good = false;
  } else if (c != '\n') {
    part_ = Part::kName;
    take_name(c);
  } else if (headers().status < 200) {
    part_ = Part::kVersion;
    fields_.begin(0);
  } else {
    fields_.end();
    return Status::kOk;
  }
  return is_good ? Status::kUnfinished : Status::kBadResponse;
}
