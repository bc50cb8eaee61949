// An SD card in SPI mode. Whole sectors move between the card and `sector`.
#pragma once

#include <stdint.h>

namespace sdcard {

enum class Type : uint8_t { kV1, kV2, kSdhc };
extern Type type;

// Initialises the card, unless it answers as one that already is.
bool begin();
bool read(uint32_t number);
// Returns while the card is still busy. The next call here reports a late failure.
bool start_write(uint32_t number);
bool finish_write();

}  // namespace sdcard
