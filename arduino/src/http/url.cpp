#include "url.h"

#include <string.h>

#include "words.h"

namespace {

// `prefix` is in flash, and in lower case.
bool starts_with(const char* text, const char* prefix) {
  while (const char c = pgm_read_byte(prefix++)) {
    if (c != lower(*text++)) return false;
  }
  return true;
}

bool ends_authority(char c) { return !c || c == '/' || c == '?' || c == '#'; }

// Returns the end of the decimal number, or nullptr if there is none or it passes 16 bits.
const char* read_number(const char* text, uint16_t& number) {
  const char* end = nullptr;
  number = 0;
  for (uint8_t digit; (digit = *text++ - '0') <= 9; end = text) {
    if (number > UINT16_MAX / 10) return nullptr;
    number = number * 10 + digit;
    if (number < digit) return nullptr;
  }
  return end;
}

// Returns the end of the dotted address, or nullptr.
OUT_OF_LINE const char* read_address(const char* text, uint32_t& address) {
  uint8_t* const lowest = reinterpret_cast<uint8_t*>(&address);
  for (uint8_t i = sizeof address;;) {
    uint16_t octet;
    text = read_number(text, octet);
    if (!text || octet > 255) return nullptr;
    lowest[--i] = octet;
    if (!i) return text;
    if (*text++ != '.') return nullptr;
  }
}

}  // namespace

void Url::add_to_host(char c) {
  if (is_too_long()) return;
  char* place = text + length;
  for (uint8_t left = length++ - host_length++; left; left--, place--) *place = place[-1];
  *place = c;
}

void Url::add_to_path(char c) {
  if (!is_too_long()) text[length++] = c;
}

// The board has no resolver: the host must be an IP address, or the present one.
const char* Url::take_authority(const char* location) {
  const char* end = location;
  uint8_t left = host_length;
  for (const char* name = text; left && *name != ':'; left--) {
    if (lower(*name++) != lower(*end++)) {
      end = nullptr;
      break;
    }
  }
  if (!end || !(*end == ':' || ends_authority(*end))) end = read_address(location, address);
  port = 80;
  if (end && *end == ':') end = read_number(end + 1, port);
  if (!end || !ends_authority(*end) || !port) return nullptr;
  host_length = length = 0;
  while (location != end) add_to_host(*location++);
  if (*location != '/') add_to_path('/');
  return location;
}

const char* Url::cut_for_relative(const char* location) {
  uint8_t end = host_length;
  while (end < length && text[end] != '?') end++;
  length = end;
  if (*location == '?') return location;
  for (;; location += strlen("../")) {
    while (length > host_length && text[--length] != '/') continue;
    while (starts_with(location, PSTR("./"))) location += strlen("./");
    if (!starts_with(location, PSTR("../"))) break;
  }
  add_to_path('/');
  return location;
}

OUT_OF_LINE Status Url::follow(const char* location) {
  if (starts_with(location, PSTR("https:"))) return Status::kHttps;
  if (starts_with(location, PSTR("http://"))) location += strlen("http:");
  if (starts_with(location, PSTR("//"))) {
    location = take_authority(location + strlen("//"));
    if (!location) return Status::kBadRedirect;
  } else if (*location == '/') {
    length = host_length;
  } else {
    const char* end = location;
    while (!ends_authority(*end) && *end != ':') end++;
    if (*end == ':' || !*location) return Status::kBadRedirect;  // Another scheme, or nothing.
    location = cut_for_relative(location);
  }
  for (uint8_t c; (c = *location++) && c != '#';) {
    if (c <= ' ' || c > '~') {
      add_to_path('%');
      add_to_path(hex_digit(c >> 4));
      c = hex_digit(c);
    }
    add_to_path(c);
  }
  return is_too_long() ? Status::kUrlTooLong : Status::kOk;
}
