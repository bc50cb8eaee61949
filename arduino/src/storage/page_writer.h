// Replacing PAGE.TAG atomically. The codes go to a chain that no entry
// points to; one write of the directory's sector then switches the file over.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "storage/cache.h"

class PageWriter {
 public:
  // `size` and `first_cluster` must be 0. Allocation starts near `start`, modulo the cluster count.
  void begin(uint32_t start);
  // Drops what has been written, and borrows the sector buffer for the codes to gather in.
  Sector& rewind();
  // Stores the buffer's first `length` bytes. Only the file's last sector may be short.
  void write(uint16_t length);
  // Gives the buffer back with its codes unstored, so rewind() must come before more are written.
  void give_up_buffer() { codes.give_back(); }
  void commit(uint32_t stamp, uint32_t time);
  // Frees what has been written and not committed.
  void discard();

  // The first error since begin().
  Status status;
  uint32_t size;
  uint32_t first_cluster;

 private:
  void check(bool succeeded);
  void find_run();
  void record_run();

  cache::Loan codes;

  // A run is free clusters in a row, all in one sector of the table, which is written once a run.
  uint32_t run_start;
  uint16_t run_sectors;
  uint16_t used_sectors;
  uint32_t last_cluster;
};
