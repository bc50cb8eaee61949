#include "fat.h"

#include <string.h>

#include "compact.h"
#include "sdcard.h"
#include "words.h"

namespace fat {

Volume volume;
bool has_failed;

namespace {

constexpr uint8_t kWriteTries = 3;

struct __attribute__((packed, may_alias)) BootSector {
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

uint32_t loaded;
bool is_loaded;
// How many copies of the loaded sector the card is owed.
uint8_t unwritten_copies;

bool write_surely(uint32_t number) {
  for (uint8_t tries = 0; tries < kWriteTries; tries++) {
    if (sdcard::start_write(number) && sdcard::finish_write()) return true;
  }
  return false;
}

bool has_signature() { return field<uint16_t>(510) == 0xAA55; }

OUT_OF_LINE bool read_layout(Volume& volume, const BootSector& boot, uint32_t start) {
  const uint8_t per_cluster = volume.sectors_per_cluster = boot.sectors_per_cluster;
  const uint8_t copies = volume.table_copies = boot.table_copies;
  if (boot.sector_size != sizeof sector || !boot.reserved_sectors || !per_cluster ||
      per_cluster & (per_cluster - 1) || copies < 1 || copies > 2) {
    return false;
  }
  volume.info_sector = start + boot.info_sector;
  volume.table_sectors = boot.few_table_sectors ? boot.few_table_sectors : boot.table_sectors;
  uint32_t next = volume.table_start = start + boot.reserved_sectors;
  next += volume.table_sectors;
  if (copies == 2) next += volume.table_sectors;
  volume.root = next;
  volume.data_start = next += (boot.root_entries + 15) / 16;
  const uint32_t end = start + (boot.few_sectors ? boot.few_sectors : boot.sectors);
  if (end <= next) return false;
  uint32_t clusters = end - next;
  for (uint8_t size = per_cluster; size >>= 1;) clusters >>= 1;
  volume.clusters = clusters;
  const bool is_fat32 = volume.is_fat32 = !boot.root_entries;
  if (clusters < 4085 || (clusters >= 65525) != is_fat32) return false;
  if (++clusters >> (is_fat32 ? 7 : 8) >= volume.table_sectors) return false;
  if (!is_fat32) return true;

  if (boot.flags & 0x80) {
    const uint8_t live_copy = boot.flags & 0x0F;
    if (live_copy >= copies) return false;
    if (live_copy) volume.table_start += volume.table_sectors;
    volume.table_copies = 1;
  }
  return is_cluster(volume.root = boot.root_cluster);
}

Status read_boot_sector(uint32_t start) {
  const BootSector& boot = *reinterpret_cast<BootSector*>(sector);
  has_failed = false;
  if (!load(start)) return Status::kCardError;
  if (has_prefix(boot.maker, PSTR("EXFAT"))) return Status::kExfat;
  return has_signature() && read_layout(volume, boot, start) ? Status::kOk : Status::kBadFilesystem;
}

// Loads the table's sector for the cluster, and returns the offset of its entry there.
uint16_t load_entry(uint32_t cluster) {
  if (volume.is_fat32) cluster *= 2;
  // A sector has 256 places of 16 bits.
  const uint8_t place = cluster;
  load(volume.table_start + (cluster >> 8));
  return place * 2;
}

}  // namespace

Status mount() {
  unwritten_copies = 0;
  is_loaded = has_failed = false;
  if (!sdcard::begin()) return Status::kNoCard;
  if (!load(0)) return Status::kCardError;
  const uint32_t partition = field<uint32_t>(454);
  Status status = Status::kBadFilesystem;
  if (has_signature() && !(sector[446] & 0x7F) && sector[450] && partition) {
    status = read_boot_sector(partition);
    if (status == Status::kOk || status == Status::kExfat) return status;
  }
  const Status without_partitions = read_boot_sector(0);
  return without_partitions == Status::kBadFilesystem ? status : without_partitions;
}

bool load(uint32_t number) {
  if (!(is_loaded && number == loaded) && release_buffer()) {
    loaded = number;
    is_loaded = sdcard::read(number);
    has_failed = !is_loaded;
  }
  return !has_failed;
}

OUT_OF_LINE void mark_changed() { unwritten_copies = !has_failed; }

bool write_back() {
  for (uint32_t number = loaded; unwritten_copies; number += volume.table_sectors) {
    unwritten_copies--;
    if (!write_surely(number)) {
      has_failed = true;
      is_loaded = false;
      unwritten_copies = 0;
    }
  }
  return !has_failed;
}

bool release_buffer() {
  is_loaded = false;
  return write_back();
}

OUT_OF_LINE void clear(uint32_t number) {
  if (!release_buffer()) return;
  memset(sector, 0, sizeof sector);
  loaded = number;
  is_loaded = true;
  mark_changed();
}

OUT_OF_LINE bool is_cluster(uint32_t cluster) { return cluster - 2 < volume.clusters; }

OUT_OF_LINE uint32_t first_sector_of(uint32_t cluster) {
  return volume.data_start + (cluster - 2) * volume.sectors_per_cluster;
}

uint32_t next(uint32_t cluster) {
  const uint16_t offset = load_entry(cluster);
  if (has_failed) return kEndOfChain;
  return volume.is_fat32 ? field<uint32_t>(offset) & kEndOfChain : field<uint16_t>(offset);
}

void set_next(uint32_t cluster, uint32_t value) {
  const uint16_t offset = load_entry(cluster);
  if (has_failed) return;
  field<uint16_t>(offset) = value;
  if (volume.is_fat32) {
    // The top four bits are not ours.
    field<uint16_t>(offset + 2) = (field<uint16_t>(offset + 2) & 0xF000) | value >> 16;
  }
  unwritten_copies = volume.table_copies;
}

uint32_t find_free(uint32_t cluster) {
  if (!is_cluster(cluster)) cluster = 2;
  const uint32_t start = cluster;
  do {
    if (next(cluster) == kFree) return cluster;
    if (!is_cluster(++cluster)) cluster = 2;
  } while (cluster != start && !has_failed);
  return 0;
}

OUT_OF_LINE void end_chain(uint32_t cluster) { set_next(cluster, kEndOfChain); }

void free_chain(uint32_t cluster) {
  while (is_cluster(cluster)) {
    const uint32_t following = next(cluster);
    set_next(cluster, kFree);
    cluster = following;
  }
  write_back();
}

OUT_OF_LINE void forget_free_count() {
  if (!volume.is_fat32 || !load(volume.info_sector)) return;
  if (!has_prefix(sector, PSTR("RRaA")) || !has_prefix(sector + 484, PSTR("rrAa"))) return;
  if (has_prefix(sector + 488, PSTR("\xFF\xFF\xFF\xFF"))) return;
  memset(sector + 488, 0xFF, sizeof(uint32_t));
  mark_changed();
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

OUT_OF_LINE Status unless_failed(Status status) { return has_failed ? Status::kCardError : status; }

}  // namespace fat
