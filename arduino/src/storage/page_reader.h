// Reading PAGE.TAG back from the card, a sector at a time.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "storage/fat.h"

class PageReader {
 public:
  struct Block {
    uint32_t offset;
    // In the cache, so good until the card is next used.
    const uint8_t* data;
    uint16_t length;
  };

  // After page_entry::find() has found the file. The range is cut to its end.
  PageReader(uint32_t offset, uint32_t length);
  // kUnfinished with the range's next block, kOk at its end, or an error.
  Status read(Block& block);

  uint32_t size;
  uint32_t stamp;

 private:
  fat::Walk walk_;
  bool has_sector_;
  // Sectors of the file that lie before the next block's, and that the walk has yet to pass.
  uint32_t sectors_to_skip_;
  uint32_t offset_, left_;
};
