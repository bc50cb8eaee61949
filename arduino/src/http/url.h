// Where a request goes. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "status.h"

struct Url {
  static constexpr uint8_t kLongest = 160;

  void add_to_host(char c);
  void add_to_path(char c);
  bool is_too_long() const { return length > kLongest; }
  // Moves on to a Location, which is resolved against the present URL.
  Status follow(const char* location);

  uint32_t address;
  uint16_t port;
  uint8_t host_length;
  uint8_t length;
  // The Host header and then the path, without a terminator.
  char text[kLongest + 1];

 private:
  // Both return the rest of the location; the first nullptr if it is bad.
  const char* take_authority(const char* location);
  const char* cut_for_relative(const char* location);
};
