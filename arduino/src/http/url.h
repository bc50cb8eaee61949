// Where a request goes. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "base/status.h"

struct Url {
  static constexpr uint8_t kLongest = 160;

  void add_to_host(char c);
  void add_to_path(char c);
  bool is_too_long() const { return length > kLongest; }
  // Moves on to a Location, which is resolved against the present URL as RFC 3986 says.
  Status follow(const char* location);

  uint32_t address;
  uint16_t port;
  uint8_t host_length;
  uint8_t length;
  // The Host header and then the path, without a terminator.
  char text[kLongest + 1];

 private:
  // Returns the rest of the location, or nullptr if it is bad.
  const char* take_authority(const char* location);
  void add_encoded(const char* first, const char* end);
  uint8_t start_of_last_segment(uint8_t end) const;
  bool add_segments(const char* first, const char* end);
  uint8_t end_of_path() const;
};
