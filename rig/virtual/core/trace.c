// A record of what crosses the SPI bus and the serial line, a byte at a time.
#include "core.h"

enum { MOST_RECORDS = 200000 };

bool tracing;
// As waveforms.py reads them.
struct {
  uint64_t cycle;
  uint32_t bit_cycles;
  uint8_t wires, first, second;
} trace_records[MOST_RECORDS];
unsigned trace_length;

void trace(Wires wires, uint64_t cycle, unsigned bit_cycles, uint8_t first, uint8_t second) {
  if (!tracing || trace_length == MOST_RECORDS) return;
  trace_records[trace_length++] = (typeof(*trace_records)){cycle, bit_cycles, wires, first, second};
}
