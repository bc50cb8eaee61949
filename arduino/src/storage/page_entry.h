// The entry of PAGE.TAG in the card's root directory.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "storage/sector.h"

namespace page_entry {

struct CARD_LAYOUT Entry {
  uint32_t first_cluster() const;

  char name[11];
  uint8_t attributes;
  uint8_t unused[2];
  uint32_t created;
  uint16_t read_on;
  uint16_t cluster_high;
  uint32_t written;
  uint16_t cluster_low;
  uint32_t size;
};

enum class Purpose : uint8_t { kReading, kWriting };

// Mounts the card and looks for the entry: kOk, kNoFile or an error.
Status find(Purpose purpose);
// After kNoFile: finds the place for a new entry, growing the directory if need be.
Status make_room();
// The entry, or the place for it, in the cache; nullptr if the card fails.
Entry* load();
// Makes the place for a new entry hold an empty file. Does nothing to an existing entry.
void name(Entry& entry);

}  // namespace page_entry
