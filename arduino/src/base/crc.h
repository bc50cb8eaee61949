// CRC-16 with the polynomial 1021, which the serial frames and the SD card both use.
#pragma once

#include <stdint.h>

// For speed: 15 cycles, where avr-libc's takes 25, and every byte to or from the card passes here.
// With x = high ^ byte and then x ^= x >> 4, the new CRC is low << 8 ^ x << 12 ^ x << 5 ^ x.
inline __attribute__((always_inline)) uint16_t add_to_crc(uint16_t crc, uint8_t byte) {
  asm volatile(
      "eor %B[crc], %[x]\n"
      "mov %[x], %B[crc]\n"
      "swap %[x]\n"
      "andi %[x], 0x0F\n"
      "eor %[x], %B[crc]\n"
      "mov %B[crc], %A[crc]\n"
      "mul %[x], %[thirty_two]\n"
      "eor r0, %[x]\n"
      "mov %A[crc], r0\n"
      "eor %B[crc], r1\n"
      "clr __zero_reg__\n"
      "swap %[x]\n"
      "andi %[x], 0xF0\n"
      "eor %B[crc], %[x]\n"
      : [crc] "+&r"(crc), [x] "+&d"(byte)
      : [thirty_two] "r"(uint8_t{32}));
  return crc;
}
