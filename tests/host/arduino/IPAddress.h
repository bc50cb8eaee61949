#pragma once

#include <stdint.h>

class IPAddress {
 public:
  IPAddress(const uint8_t* from) : octets{from[0], from[1], from[2], from[3]} {}
  uint8_t operator[](int index) const { return octets[index]; }

 private:
  uint8_t octets[4];
};
