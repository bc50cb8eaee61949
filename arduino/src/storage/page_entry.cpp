#include "page_entry.h"

#include <string.h>

#include "compact.h"
#include "fat.h"
#include "words.h"

namespace page_entry {
namespace {

const char kName[] PROGMEM = "PAGE    TAG";
constexpr char kEndMark = 0x00, kDeletedMark = '\xE5';
constexpr uint8_t kLabelOrLongName = 0x08, kDirectory = 0x10, kArchive = 0x20;
// 65,536 entries; a chain that goes on is a loop.
constexpr uint16_t kMostSectors = 4096;
constexpr uint8_t kEntriesInSector = sizeof sector / sizeof(Entry);

Entry* first_entry() { return reinterpret_cast<Entry*>(sector); }

bool is_ours(const Entry& entry) {
  return has_prefix(entry.name, kName) && !(entry.attributes & kLabelOrLongName);
}

struct Search : fat::Walk {
  Status search_sector();
  Status search_root();
  Status grow_root();

  // Of the entry, or else of the first free one; nullptr if there is neither.
  Entry* place;
  uint32_t place_sector;
} search;

Status Search::search_sector() {
  if (!fat::load(number)) return Status::kCardError;
  for (Entry* entry = first_entry(); entry != first_entry() + kEntriesInSector; entry++) {
    const bool found = is_ours(*entry), is_end = entry->name[0] == kEndMark;
    if (found || (!place && (is_end || entry->name[0] == kDeletedMark))) {
      place_sector = number;
      place = entry;
    }
    if (found) return entry->attributes & kDirectory ? Status::kBadFilesystem : Status::kOk;
    if (is_end) return Status::kNoFile;
  }
  return Status::kUnfinished;
}

Status Search::search_root() {
  using fat::volume;
  place = nullptr;
  cluster = 0;
  number = volume.root;
  left = volume.data_start - number;
  if (volume.is_fat32) enter(number);
  for (uint16_t searched = 0; searched < kMostSectors; searched++) {
    const Status status = search_sector();
    if (status != Status::kUnfinished) return status;
    if (!step()) return fat::unless_failed(Status::kNoFile);
  }
  return Status::kRootFull;
}

OUT_OF_LINE Status Search::grow_root() {
  const uint32_t last_cluster = cluster;
  if (!enter(fat::find_free(last_cluster))) return Status::kCardFull;
  place_sector = number;
  place = first_entry();
  do {
    fat::clear(number);
  } while (left > 1 && step());
  fat::end_chain(cluster);
  fat::set_next(last_cluster, cluster);
  fat::write_back();
  return Status::kOk;
}

}  // namespace

OUT_OF_LINE uint32_t Entry::first_cluster() const {
  const uint16_t halves[] = {cluster_low, fat::volume.is_fat32 ? cluster_high : uint16_t{0}};
  uint32_t cluster;
  memcpy(&cluster, halves, sizeof cluster);
  return cluster;
}

Status find() {
  const Status status = fat::mount();
  return status == Status::kOk ? search.search_root() : status;
}

Status make_room() {
  if (search.place) return Status::kOk;
  return fat::volume.is_fat32 ? fat::unless_failed(search.grow_root()) : Status::kRootFull;
}

Entry* load() { return fat::load(search.place_sector) ? search.place : nullptr; }

void name(Entry& entry) {
  if (is_ours(entry)) return;
  memset(&entry, 0, sizeof entry);
  memcpy_P(entry.name, kName, sizeof entry.name);
  entry.attributes = kArchive;
}

}  // namespace page_entry
