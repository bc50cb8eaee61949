#include "storage/page_entry.h"

#include <avr/pgmspace.h>
#include <string.h>

#include "storage/cache.h"
#include "storage/fat.h"
#include "storage/mount.h"
#include "storage/sdcard.h"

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

bool is_in_use(const Entry& entry) {
  return entry.name[0] != kDeletedMark && !(entry.attributes & kLabelOrLongName);
}

Status search_sector(uint32_t number, bool refuses_others) {
  Sector* const sector = cache::load(number);
  if (!sector) return Status::kCardError;
  for (uint16_t offset = 0; offset < Sector::kSize; offset += sizeof(Entry)) {
    const Entry& entry = sector->at<Entry>(offset);
    const bool found = is_ours(entry), is_end = entry.name[0] == kEndMark;
    if (found || (!place.is_found && (is_end || entry.name[0] == kDeletedMark))) {
      place = {true, number, offset};
    }
    if (is_end) return Status::kNoFile;
    if (refuses_others) {
      if (!found && is_in_use(entry)) return Status::kUnsafeCard;
      continue;
    }
    if (found) return entry.attributes & kDirectory ? Status::kBadFilesystem : Status::kOk;
  }
  return Status::kUnfinished;
}

// If it `refuses_others`, it looks past our entry, and kNoFile means that there is no other file.
Status search_root(bool refuses_others) {
  using fat::volume;
  place.is_found = false;
  fat::Walk walk = {0, volume.root, static_cast<uint16_t>(volume.data_start - volume.root)};
  if (volume.is_fat32) walk.enter(volume.root);
  for (uint16_t searched = 0; searched < kMostSectors; searched++) {
    const Status status = search_sector(walk.number, refuses_others);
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

Status find(Purpose purpose) {
  Status status = mount_card();
  if (status != Status::kOk) return status;
  // A card that checks no CRCs stores the padding that ends a write which a reset has interrupted,
  // and the sectors of the table and the directory belong to all files.
  if (purpose == Purpose::kWriting && !sdcard::checks_crc) {
    if ((status = search_root(true)) != Status::kNoFile) return status;
  }
  return search_root(false);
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
