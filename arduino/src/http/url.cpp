#include "http/url.h"

#include "base/words.h"

namespace {

bool ends_path(char c) { return !c || c == '?' || c == '#'; }

bool ends_authority(char c) { return c == '/' || ends_path(c); }

bool has_scheme(const char* location) {
  while (!ends_authority(*location) && *location != ':') location++;
  return *location == ':';
}

// Moves `text` past a dotted address.
bool read_address(const char*& text, uint32_t& address) {
  for (uint8_t i = 0; i < sizeof address; i++) {
    uint32_t octet;
    if ((i && *text++ != '.') || !read_decimal(text, octet) || octet > 255) return false;
    address = address << 8 | octet;
  }
  return true;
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
  uint8_t same = 0;
  while (same < host_length && text[same] != ':' && lower(text[same]) == lower(location[same]))
    same++;
  const char* end = location + same;
  const bool is_our_name =
      (same == host_length || text[same] == ':') && (*end == ':' || ends_authority(*end));
  if (!is_our_name && !read_address(end = location, address)) return nullptr;
  uint32_t number = 80;
  if (*end == ':' && !read_decimal(++end, number)) return nullptr;
  if (!ends_authority(*end) || !number || number > UINT16_MAX) return nullptr;
  port = number;
  host_length = length = 0;
  while (location != end) add_to_host(*location++);
  return end;
}

void Url::add_encoded(const char* first, const char* end) {
  while (first != end) {
    uint8_t c = *first++;
    if (c <= ' ' || c > '~') {
      add_to_path('%');
      add_to_path(hex_digit(c >> 4));
      c = hex_digit(c);
    }
    add_to_path(c);
  }
}

uint8_t Url::end_of_path() const {
  uint8_t end = host_length;
  while (end < length && text[end] != '?') end++;
  return end;
}

// Of the path's first `end` bytes. It never lies before the path's leading slash.
uint8_t Url::start_of_last_segment(uint8_t end) const {
  while (end > host_length && text[end - 1] != '/') end--;
  return end > host_length ? end : host_length + 1;
}

// Adds a relative path to one that ends in a slash, without its dot segments. False if too long.
bool Url::add_segments(const char* first, const char* end) {
  // A later `..` may yet remove the segments for which there is no room.
  uint16_t left_out = 0;
  while (first != end) {
    const char* next = first;
    while (next != end && *next != '/') next++;
    const bool is_dot = next - first == 1 && first[0] == '.';
    const bool is_two_dots = next - first == 2 && first[0] == '.' && first[1] == '.';
    if (next != end) next++;
    if (is_two_dots && left_out) {
      left_out--;
    } else if (is_two_dots) {
      length = start_of_last_segment(length - 1);
    } else if (!is_dot) {
      const uint8_t before = length;
      add_encoded(first, next);
      if (left_out || is_too_long()) {
        left_out++;
        length = before;
      }
    }
    first = next;
  }
  return !left_out;
}

Status Url::follow(const char* location) {
  if (!*location) return Status::kBadRedirect;
  if (skip_prefix(location, PSTR("https:"))) return Status::kHttps;
  const bool has_authority =
      skip_prefix(location, PSTR("http://")) || skip_prefix(location, PSTR("//"));
  if (has_authority) {
    location = take_authority(location);
    if (!location) return Status::kBadRedirect;
  } else if (has_scheme(location)) {
    return Status::kBadRedirect;
  }

  const char* query = location;
  while (!ends_path(*query)) query++;
  if (has_authority || location != query) {
    const bool is_absolute = has_authority || *location == '/';
    const uint8_t folder_end = is_absolute ? host_length + 1 : start_of_last_segment(end_of_path());
    if (*location == '/') location++;
    length = host_length;
    add_to_path('/');
    if (is_too_long()) return Status::kUrlTooLong;
    // The present folder is rewritten in place, since it may have dot segments of its own.
    add_segments(text + length, text + folder_end);
    if (!add_segments(location, query)) return Status::kUrlTooLong;
  } else if (*query == '?') {
    length = end_of_path();
  }
  const char* fragment = query;
  while (*fragment && *fragment != '#') fragment++;
  add_encoded(query, fragment);
  return is_too_long() ? Status::kUrlTooLong : Status::kOk;
}
