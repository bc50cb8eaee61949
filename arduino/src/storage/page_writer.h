// Replacing PAGE.TAG atomically. The codes, which come through code_sink, go to a chain that no
// entry points to; one write of the directory's sector then switches the file over.
#pragma once

#include <stdint.h>

#include "status.h"

class PageWriter {
 public:
  // On a writer that is all zeros. Allocation starts near `start`, modulo the cluster count.
  void begin(const uint32_t& start);
  // Drops what has been written. The writer is then as after begin().
  void rewind();
  // Stores the full `sector`.
  void drain();
  void commit(const uint32_t& stamp, const uint32_t& time);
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
  void write_sector(uint16_t length);
  void write_last_sector();

  // A run is free clusters in a row, all in one sector of the table, which is written once a run.
  uint32_t run_start;
  uint16_t run_sectors;
  uint16_t used_sectors;
  uint32_t last_cluster;
};

extern PageWriter page_writer;
