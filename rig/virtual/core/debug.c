// Breakpoints, single steps and watched memory, for gdb.py.
#include <stdio.h>  // simavr's macros may print.
#include <string.h>

#include "core.h"

enum { MOST_WATCHED = 64, NO_ADDRESS = -1 };
// As gdb lays the registers out: r0 to r31, then these.
enum { STATUS = 32, STACK_POINTER = 33, PROGRAM_COUNTER = 35 };

bool debugging;
bool debug_breakpoints[FLASH_WORDS];
uint16_t debug_watched[MOST_WATCHED];
unsigned debug_watched_count;

static uint8_t watched_values[MOST_WATCHED];
static bool is_resuming, is_stepping;
static unsigned step_nesting;

void debug_resume(bool for_one_step) {
  is_resuming = true;
  is_stepping = for_one_step;
  step_nesting = avr->interrupts.running_ptr;
  for (unsigned i = 0; i < debug_watched_count; i++) {
    watched_values[i] = avr->data[debug_watched[i]];
  }
}

static int changed_address(void) {
  for (unsigned i = 0; i < debug_watched_count; i++) {
    if (watched_values[i] != avr->data[debug_watched[i]]) return debug_watched[i];
  }
  return NO_ADDRESS;
}

// Before each instruction. A step lets an interrupt run, but does not end in its handler.
bool debug_stops(void) {
  if (is_resuming) return is_resuming = false;
  int changed = changed_address();
  bool has_stepped = is_stepping && avr->interrupts.running_ptr <= step_nesting;
  if (!has_stepped && changed == NO_ADDRESS && !debug_breakpoints[avr->pc / 2 % FLASH_WORDS]) {
    return false;
  }
  hooks.debug_stop(changed, false);
  return true;
}

void debug_stop_at_crash(void) {
  if (debugging) hooks.debug_stop(NO_ADDRESS, true);
}

uint8_t* debug_memory(void) { return avr->data; }

void debug_read_registers(uint8_t* registers) {
  memcpy(registers, avr->data, STATUS);
  READ_SREG_INTO(avr, registers[STATUS]);
  memcpy(registers + STACK_POINTER, avr->data + R_SPL, 2);
  for (int i = 0; i < 4; i++) registers[PROGRAM_COUNTER + i] = avr->pc >> 8 * i;
}

void debug_write_registers(const uint8_t* registers) {
  memcpy(avr->data, registers, STATUS);
  SET_SREG_FROM(avr, registers[STATUS]);
  memcpy(avr->data + R_SPL, registers + STACK_POINTER, 2);
  avr->pc = word_at(registers + PROGRAM_COUNTER) | registers[PROGRAM_COUNTER + 2] << 16;
}
