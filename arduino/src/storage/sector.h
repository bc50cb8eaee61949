#pragma once

#include <stdint.h>

// Marks a structure that is laid over the bytes of a sector.
#define CARD_LAYOUT __attribute__((packed, may_alias))

struct Sector {
  static constexpr uint16_t kSize = 512;

  // The bytes from `offset` on, as a CARD_LAYOUT structure.
  template <typename Layout>
  Layout& at(uint16_t offset) {
    return *reinterpret_cast<Layout*>(bytes + offset);
  }

  // That of a boot sector or a partition table.
  bool has_signature() const { return bytes[510] == 0x55 && bytes[511] == 0xAA; }

  uint8_t bytes[kSize];
};
