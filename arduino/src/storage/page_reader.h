// Reading PAGE.TAG back from the card.
#pragma once

#include <stdint.h>

#include "status.h"

namespace page_reader {

struct File {
  uint32_t size;
  uint32_t stamp;
};

struct Range {
  uint32_t offset;
  uint32_t length;
};

using Receiver = void (*)(const uint32_t& offset, const uint8_t* data, uint16_t length);

// Passes `range`, cut to the file's end, to `receiver` a sector at a time, and uses it up.
Status read(Range& range, Receiver receiver, File& file);

}  // namespace page_reader
