// A FAT16 or FAT32 volume and its allocation table, seen through the one sector buffer.
#pragma once

#include <stdint.h>

#include "sector.h"
#include "status.h"

namespace fat {

constexpr uint32_t kFree = 0, kEndOfChain = 0x0FFFFFFF;

struct Volume {
  bool is_fat32;
  uint8_t sectors_per_cluster;
  uint8_t table_copies;
  uint32_t table_start;
  uint32_t table_sectors;
  // A sector on FAT16, a cluster on FAT32.
  uint32_t root;
  uint32_t data_start;
  uint32_t clusters;
  uint32_t info_sector;
};

extern Volume volume;
// Set by a failed read or write. Until it is cleared, nothing here touches the card.
extern bool has_failed;

Status mount();

// Brings a sector into `sector`, first writing back the one there if it was changed.
bool load(uint32_t number);
void mark_changed();
bool write_back();
// Writes back, and leaves `sector` free for other uses.
bool release_buffer();
// Zeroes a sector of the card.
void clear(uint32_t number);

bool is_cluster(uint32_t cluster);
uint32_t first_sector_of(uint32_t cluster);
// The cluster's entry; kEndOfChain if it cannot be read.
uint32_t next(uint32_t cluster);
void set_next(uint32_t cluster, uint32_t value);
// The first free cluster from `start` on, going round; 0 if there is none.
uint32_t find_free(uint32_t start);
void end_chain(uint32_t cluster);
void free_chain(uint32_t cluster);
// Makes FAT32's count of free clusters "unknown", which stays true whatever happens next.
void forget_free_count();

// kCardError if `has_failed`.
Status unless_failed(Status status);

// Goes through the sectors of a chain; or, with cluster 0, through `left` sectors in a row.
struct Walk {
  // Both are false at the end, and keep the last cluster.
  bool enter(uint32_t cluster);
  bool step();

  uint32_t cluster;
  uint32_t number;
  uint16_t left;
};

template <typename Number>
inline Number& field(uint16_t offset) {
  typedef Number __attribute__((may_alias)) Aliased;
  return *reinterpret_cast<Aliased*>(sector + offset);
}

}  // namespace fat
