#include "storage/page_entry.h"

#include <avr/pgmspace.h>
#include <string.h>

#include "storage/cache.h"
#include "storage/fat.h"
#include "storage/mount.h"

namespace page_entry {
namespace {

const char kName[] PROGMEM = "PAGE    TAG";
constexpr char kEndMark = 0x00, kDeletedMark = '\xE5';
constexpr uint8_t kLabelOrLongName = 0x08, kDirectory = 0x10, kArchive = 0x20;
// 65,536 entries; a chain that goes on is a loop.
constexpr uint16_t kMostSectors = 4096;

// Where the entry is, or else the first free one.
struct {
  bool is_found;
  uint32_t sector;
  uint16_t offset;
} place;
// Where a FAT32 root ends, if it has no such place.
uint32_t last_root_cluster;

bool is_ours(const Entry& entry) {
  return memcmp_P(entry.name, kName, sizeof entry.name) == 0 &&
         !(entry.attributes & kLabelOrLongName);
}

Status search_sector(uint32_t number) {
  Sector* const sector = cache::load(number);
  if (!sector) return Status::kCardError;
  for (uint16_t offset = 0; offset < Sector::kSize; offset += sizeof(Entry)) {
    const Entry& entry = sector->at<Entry>(offset);
    const bool found = is_ours(entry), is_end = entry.name[0] == kEndMark;
    if (found || (!place.is_found && (is_end || entry.name[0] == kDeletedMark))) {
      place = {true, number, offset};
    }
    if (found) return entry.attributes & kDirectory ? Status::kBadFilesystem : Status::kOk;
    if (is_end) return Status::kNoFile;
  }
  return Status::kUnfinished;
}

Status search_root() {
  using fat::volume;
  place.is_found = false;
  fat::Walk walk = {0, volume.root, static_cast<uint16_t>(volume.data_start - volume.root)};
  if (volume.is_fat32) walk.enter(volume.root);
  for (uint16_t searched = 0; searched < kMostSectors; searched++) {
    const Status status = search_sector(walk.number);
    if (status != Status::kUnfinished) return status;
    last_root_cluster = walk.cluster;
    if (!walk.step()) return cache::unless_failed(Status::kNoFile);
  }
  return Status::kRootFull;
}

Status grow_root() {
  const uint32_t cluster = fat::find_free(last_root_cluster);
  if (!cluster) return Status::kCardFull;
  place = {true, fat::first_sector_of(cluster), 0};
  for (uint8_t i = 0; i < fat::volume.sectors_per_cluster; i++) cache::clear(place.sector + i);
  fat::end_chain(cluster);
  fat::set_next(last_root_cluster, cluster);
  cache::write_back();
  return Status::kOk;
}

}  // namespace

uint32_t Entry::first_cluster() const {
  return fat::volume.is_fat32 ? static_cast<uint32_t>(cluster_high) << 16 | cluster_low
                              : cluster_low;
}

Status find() {
  const Status status = mount_card();
  return status == Status::kOk ? search_root() : status;
}

Status make_room() {
  if (place.is_found) return Status::kOk;
  return fat::volume.is_fat32 ? cache::unless_failed(grow_root()) : Status::kRootFull;
}

Entry* load() {
  Sector* const sector = cache::load(place.sector);
  return sector ? &sector->at<Entry>(place.offset) : nullptr;
}

void name(Entry& entry) {
  if (is_ours(entry)) return;
  memset(&entry, 0, sizeof entry);
  memcpy_P(entry.name, kName, sizeof entry.name);
  entry.attributes = kArchive;
}

}  // namespace page_entry
