// An SD card in SPI mode.
#pragma once

#include <stdint.h>

#include "storage/sector.h"

namespace sdcard {

enum class Type : uint8_t { kV1, kV2, kSdhc };
extern Type type;
// Whether the card took CMD59. If not, it stores whatever arrives.
extern bool checks_crc;
// For spi::set_clock(). Errors slow it down, until the card is next initialised.
extern uint8_t clock;

// Initialises the card, unless it answers as one that already is.
bool begin();
bool read(uint32_t number, Sector& sector);
// After a read that failed: whether the card is too small to have that sector.
bool was_past_end();
// Returns while the card is still busy. The next call here reports a late failure.
bool start_write(uint32_t number, Sector& sector);
bool finish_write();

}  // namespace sdcard
