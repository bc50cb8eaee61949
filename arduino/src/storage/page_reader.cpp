#include "page_reader.h"

#include "compact.h"
#include "fat.h"
#include "page_entry.h"

namespace page_reader {

OUT_OF_LINE Status read(Range& range, Receiver receiver, File& file) {
  const Status status = page_entry::find();
  if (status != Status::kOk) return status;
  const page_entry::Entry& entry = *page_entry::load();
  file = {entry.size, entry.created};
  if (range.offset >= file.size) return Status::kOk;
  const uint32_t rest = file.size - range.offset;
  if (range.length > rest) range.length = rest;

  fat::Walk walk;
  bool has_sector = walk.enter(entry.first_cluster());
  // From the sector's start to the range's.
  for (uint32_t gap = range.offset; range.length; has_sector = walk.step()) {
    if (has_sector && gap >= sizeof sector) {
      gap -= sizeof sector;
      continue;
    }
    if (!has_sector || !fat::load(walk.number)) return fat::unless_failed(Status::kBadFilesystem);
    uint16_t count = sizeof sector - gap;
    if (range.length < count) count = range.length;
    receiver(range.offset, sector + gap, count);
    range.offset += count;
    range.length -= count;
    gap = 0;
  }
  return Status::kOk;
}

}  // namespace page_reader
