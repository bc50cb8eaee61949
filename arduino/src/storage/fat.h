// A FAT16 or FAT32 volume and its allocation table, seen through the cache.
#pragma once

#include <stdint.h>

namespace fat {

constexpr uint32_t kFree = 0, kEndOfChain = 0x0FFFFFFF;

struct Volume {
  // Its sectors on the card.
  uint32_t first, last;
  bool is_fat32;
  uint8_t sectors_per_cluster;
  uint32_t table_start;
  // A sector on FAT16, a cluster on FAT32.
  uint32_t root;
  uint32_t data_start;
  uint32_t clusters;
  // From the volume's start; 0 if it has none.
  uint16_t info_sector;
};

extern Volume volume;

enum class Content : uint8_t { kFat, kExfat, kOther };

// On kFat, `volume` describes the sound FAT16 or FAT32 that starts at this sector.
Content read_boot_sector(uint32_t start);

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

// Goes through the sectors of a chain; or, with cluster 0, through `left` sectors in a row.
struct Walk {
  // Both are false at the end, and keep the last cluster.
  bool enter(uint32_t cluster);
  bool step();

  uint32_t cluster;
  uint32_t number;
  uint16_t left;
};

}  // namespace fat
