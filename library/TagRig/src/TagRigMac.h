// A MAC address of the board's own, so that several boards with one sketch can share a network.
#pragma once

#include <avr/boot.h>
#include <stdint.h>
#include <util/atomic.h>

namespace tagrig {

// Fills the 6 bytes from the AVR's lot, wafer and place on the wafer, which its signature row has.
inline void makeMac(uint8_t* mac) {
  uint32_t hash = 2166136261;  // FNV-1a.
  for (uint8_t at = 0x0E; at <= 0x17; at++) {
    // The row can be read for only three cycles after it is selected.
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { hash ^= boot_signature_byte_get(at); }
    hash *= 16777619;
  }
  mac[0] = 0x02;  // Locally administered, and no group.
  mac[1] = 0x74;
  for (uint8_t i = 2; i < 6; i++, hash >>= 8) mac[i] = hash;
}

}  // namespace tagrig
