#include "storage/page_writer.h"

#include <string.h>

#include "storage/fat.h"
#include "storage/page_entry.h"
#include "storage/sdcard.h"

// In clusters: one sector of a FAT32 table.
constexpr uint8_t kLongestRun = 128;

void PageWriter::check(bool succeeded) {
  if (!succeeded && status == Status::kOk) status = Status::kCardError;
}

void PageWriter::find_run() {
  run_sectors = used_sectors = 0;
  uint32_t cluster = run_start = fat::find_free(run_start);
  while (fat::is_cluster(cluster) && fat::next(cluster) == fat::kFree) {
    run_sectors += fat::volume.sectors_per_cluster;
    if (static_cast<uint8_t>(++cluster) % kLongestRun == 0) break;
  }
  check(cache::write_back());
}

// The run is ended before it is linked, so that no chain ever leads to a free cluster.
void PageWriter::record_run() {
  check(sdcard::finish_write());
  if (!used_sectors || status != Status::kOk) return;
  const uint32_t previous = last_cluster;
  last_cluster = run_start;
  const uint8_t per_cluster = fat::volume.sectors_per_cluster;
  for (uint16_t left = used_sectors; left > per_cluster; left -= per_cluster) {
    const uint32_t cluster = last_cluster++;
    fat::set_next(cluster, last_cluster);
  }
  fat::end_chain(last_cluster);
  if (first_cluster) {
    fat::set_next(previous, run_start);
  } else {
    first_cluster = run_start;
  }
  check(cache::write_back());
}

void PageWriter::write(uint16_t length) {
  if (status == Status::kOk && used_sectors == run_sectors) status = Status::kCardFull;
  if (status != Status::kOk) return;
  memset(codes->bytes + length, 0, Sector::kSize - length);
  check(sdcard::start_write(fat::first_sector_of(run_start) + used_sectors++, *codes));
  size += length;
  // The table needs the buffer, so its turn comes when a sector has just been written.
  if (used_sectors == run_sectors && length == Sector::kSize && status == Status::kOk) {
    codes.give_back();
    record_run();
    find_run();
    codes.take();
  }
}

void PageWriter::begin(uint32_t start) {
  status = page_entry::find(page_entry::Purpose::kWriting);
  if (status != Status::kOk && status != Status::kNoFile) return;
  fat::forget_free_count();
  status = page_entry::make_room();
  // In the first half of a run, so that a page costs the same writes wherever it starts.
  run_start = start % fat::volume.clusters & ~uint32_t{kLongestRun / 2};
  if (status == Status::kOk) find_run();
}

Sector& PageWriter::rewind() {
  if (size) {
    check(sdcard::finish_write());
    discard();
    if (status == Status::kOk) find_run();
  }
  codes.take();
  return *codes;
}

void PageWriter::commit(uint32_t stamp, uint32_t time) {
  codes.give_back();
  record_run();
  page_entry::Entry* entry = page_entry::load();
  check(entry);
  if (status != Status::kOk) return;

  page_entry::name(*entry);
  const uint32_t old_cluster = entry->first_cluster();
  entry->created = stamp;
  entry->written = time;
  entry->read_on = entry->written >> 16;
  entry->cluster_high = first_cluster >> 16;
  entry->cluster_low = first_cluster;
  entry->size = size;
  cache::mark_changed();
  if (cache::write_back()) {
    fat::free_chain(old_cluster);
    return;
  }
  // The write may have happened all the same, and then the new chain must not be freed.
  cache::has_failed = false;
  entry = page_entry::load();
  if (!entry || entry->first_cluster() == first_cluster) first_cluster = 0;
  status = Status::kCardError;
}

void PageWriter::discard() {
  codes.give_back();
  sdcard::finish_write();
  if (first_cluster) {
    cache::has_failed = false;
    fat::free_chain(first_cluster);
  }
  size = first_cluster = 0;
}
