#include "storage/fat.h"

#include <avr/pgmspace.h>

#include "storage/cache.h"

namespace fat {

Volume volume;

namespace {

struct CARD_LAYOUT BootSector {
  uint8_t jump[3];
  char maker[8];
  uint16_t sector_size;
  uint8_t sectors_per_cluster;
  uint16_t reserved_sectors;
  uint8_t table_copies;
  uint16_t root_entries;
  uint16_t few_sectors;
  uint8_t medium;
  uint16_t few_table_sectors;
  uint8_t geometry[8];
  uint32_t sectors;
  // The rest is FAT32's.
  uint32_t table_sectors;
  uint8_t flags;
  uint8_t unused[3];
  uint32_t root_cluster;
  uint16_t info_sector;
};

struct CARD_LAYOUT InfoSector {
  uint32_t first_signature;
  uint8_t unused[480];
  uint32_t second_signature;
  uint32_t free_clusters;
};

constexpr uint16_t kFewestFat16Clusters = 4085, kFewestFat32Clusters = 65525;
// For 2^28 clusters.
constexpr uint32_t kMostTableSectors = 1UL << 21;
constexpr uint8_t kOnlyOneTableIsLive = 0x80;

bool read_layout(const BootSector& boot) {
  const uint8_t per_cluster = volume.sectors_per_cluster = boot.sectors_per_cluster;
  const uint8_t copies = boot.table_copies;
  if (boot.sector_size != Sector::kSize || !boot.reserved_sectors || !per_cluster ||
      per_cluster & (per_cluster - 1) || copies < 1 || copies > 2) {
    return false;
  }
  const uint32_t table_sectors =
      boot.few_table_sectors ? boot.few_table_sectors : boot.table_sectors;
  const uint32_t sectors = boot.few_sectors ? boot.few_sectors : boot.sectors;
  volume.last = volume.first + sectors - 1;
  if (table_sectors > kMostTableSectors) return false;
  volume.table_start = volume.first + boot.reserved_sectors;
  cache::mirror_distance = copies == 2 ? table_sectors : 0;
  volume.root = volume.table_start + table_sectors + cache::mirror_distance;
  volume.data_start = volume.root + boot.root_entries / 16 + (boot.root_entries % 16 != 0);
  if (volume.data_start < volume.first || volume.last < volume.data_start) return false;
  volume.clusters = (volume.last - volume.data_start + 1) / per_cluster;
  volume.is_fat32 = !boot.root_entries;
  if (volume.clusters < kFewestFat16Clusters) return false;
  if ((volume.clusters >= kFewestFat32Clusters) != volume.is_fat32) return false;
  const uint32_t last_cluster = volume.clusters + 1;
  if (last_cluster >> (volume.is_fat32 ? 7 : 8) >= table_sectors) return false;
  volume.info_sector = 0;
  if (!volume.is_fat32) return true;

  if (boot.info_sector < boot.reserved_sectors) volume.info_sector = boot.info_sector;
  if (boot.flags & kOnlyOneTableIsLive) {
    const uint8_t live_copy = boot.flags & 0x0F;
    if (live_copy >= copies) return false;
    if (live_copy) volume.table_start += table_sectors;
    cache::mirror_distance = 0;
  }
  volume.root = boot.root_cluster;
  return is_cluster(volume.root);
}

// FAT16 has only the low half. The top four bits of the high one are not ours.
struct CARD_LAYOUT TableEntry {
  uint16_t low;
  uint16_t high : 12, reserved : 4;
};

// nullptr if the card fails.
TableEntry* load_entry(uint32_t cluster) {
  constexpr uint16_t kHalvesInSector = Sector::kSize / 2;
  const uint32_t half = volume.is_fat32 ? cluster * 2 : cluster;
  Sector* const sector = cache::load(volume.table_start + half / kHalvesInSector);
  return sector ? &sector->at<TableEntry>(half % kHalvesInSector * 2) : nullptr;
}

}  // namespace

Content read_boot_sector(uint32_t start) {
  Sector* const sector = cache::load_if_present(start);
  if (!sector) return Content::kOther;
  const BootSector& boot = sector->at<BootSector>(0);
  if (memcmp_P(boot.maker, PSTR("EXFAT"), 5) == 0) return Content::kExfat;
  volume.first = start;
  return sector->has_signature() && read_layout(boot) ? Content::kFat : Content::kOther;
}

bool is_cluster(uint32_t cluster) { return cluster - 2 < volume.clusters; }

uint32_t first_sector_of(uint32_t cluster) {
  return volume.data_start + (cluster - 2) * volume.sectors_per_cluster;
}

uint32_t next(uint32_t cluster) {
  const TableEntry* entry = load_entry(cluster);
  if (!entry) return kEndOfChain;
  return volume.is_fat32 ? static_cast<uint32_t>(entry->high) << 16 | entry->low : entry->low;
}

void set_next(uint32_t cluster, uint32_t value) {
  TableEntry* const entry = load_entry(cluster);
  if (!entry) return;
  entry->low = value;
  if (volume.is_fat32) entry->high = value >> 16;
  cache::mark_changed(true);
}

uint32_t find_free(uint32_t cluster) {
  if (!is_cluster(cluster)) cluster = 2;
  const uint32_t start = cluster;
  do {
    if (next(cluster) == kFree) return cluster;
    if (!is_cluster(++cluster)) cluster = 2;
  } while (cluster != start && !cache::has_failed);
  return 0;
}

void end_chain(uint32_t cluster) { set_next(cluster, kEndOfChain); }

void free_chain(uint32_t cluster) {
  while (is_cluster(cluster)) {
    const uint32_t following = next(cluster);
    set_next(cluster, kFree);
    cluster = following;
  }
  cache::write_back();
}

void forget_free_count() {
  constexpr uint32_t kUnknown = 0xFFFFFFFF;
  Sector* const sector =
      volume.info_sector ? cache::load(volume.first + volume.info_sector) : nullptr;
  if (!sector) return;
  InfoSector& info = sector->at<InfoSector>(0);
  if (info.first_signature != 0x41615252 || info.second_signature != 0x61417272) return;
  if (info.free_clusters == kUnknown) return;
  info.free_clusters = kUnknown;
  cache::mark_changed();
}

bool Walk::enter(uint32_t next_cluster) {
  if (!is_cluster(next_cluster)) return false;
  cluster = next_cluster;
  number = first_sector_of(next_cluster);
  left = volume.sectors_per_cluster;
  return true;
}

bool Walk::step() {
  number++;
  return --left || (cluster && enter(next(cluster)));
}

}  // namespace fat
