// The W5100, W5100S or W5500, whichever the shield has: its registers and its two rings.
#pragma once

#include <stdint.h>

namespace wiznet {

// Socket 0 has this much of each.
constexpr uint16_t kRxSize = 8192, kTxSize = 2048;

// Offsets among the common registers, or with this bit among those of socket 0.
constexpr uint8_t kOfSocket = 0x80;

enum Register : uint8_t {
  kMode = 0x00,
  kGateway = 0x01,
  kMask = 0x05,
  kMac = 0x09,
  kOwnAddress = 0x0F,
  kSocketMode = kOfSocket | 0x00,
  kCommand = kOfSocket | 0x01,
  kFlags = kOfSocket | 0x02,
  kState = kOfSocket | 0x03,
  kSourcePort = kOfSocket | 0x04,
  kPeerAddress = kOfSocket | 0x0C,
  kPeerPort = kOfSocket | 0x10,
  kTxFree = kOfSocket | 0x20,
  kTxWrite = kOfSocket | 0x24,
  kRxHeld = kOfSocket | 0x26,
  kRxRead = kOfSocket | 0x28,
};

struct Addresses {
  uint32_t own, mask, gateway;
};

enum class Chip : uint8_t { kW5100, kW5100s, kW5500 };
extern Chip chip;
// Set if the chip fails the reads that count cycles, and leave no gap between bytes.
extern bool is_polled;

// Finds the chip, resets it, and tries how fast it can be read.
bool begin(const uint8_t* mac);
void set_addresses(const Addresses& addresses);

uint8_t read(uint8_t address);
uint16_t read16(uint8_t address);
void write(uint8_t address, uint8_t value);
void write16(uint8_t address, uint16_t value);
void write32(uint8_t address, uint32_t value);

// The pointers are the chip's own, which run freely.
void write_tx(uint16_t pointer, uint8_t value);
void read_rx(uint16_t pointer, uint8_t* data, uint8_t length);

}  // namespace wiznet
