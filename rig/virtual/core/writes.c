// Stretches of RAM that one instruction has filled in order. Which of them ran off an array is
// worked out afterwards, and only after a failure: reading the arrays from DWARF takes a second.
#include <string.h>

#include "core.h"

enum { SLOTS = 1024, MOST_WRITES = 256, LEAST_STORES = 3, TERMINATOR_CYCLES = CPU_HZ / 100 };
// As `Write.kind` in rig/symbols/overruns.py.
enum { FILLED, TERMINATED, HIT_RETURN_ADDRESS };

// For each start and chain of calls, the longest stretch. `frames` holds each caller's Y register.
struct {
  int32_t kind, start, end, frames[CHAIN_CALLS + 1];
  Chain chain;
} writes[MOST_WRITES];
unsigned writes_count;

typedef struct {
  uint64_t key, at;
  uint16_t start, last, stride, stores, entry;
} Stretch;

static Stretch stretches[SLOTS];
static uint64_t keys[MOST_WRITES];
// By the address that it would write next.
static Stretch* approaching[LARGEST_RAM + 1];

bool is_pointer_store(uint16_t opcode) {
  if ((opcode & 0xFE00) == 0x9200) return (opcode & 15) != 0 && (opcode & 15) != 15;
  // With Y and an offset it is a plain local variable.
  return (opcode & 0xD208) == 0x8200 || (opcode & 0xFE0F) == 0x8208;
}

static uint16_t address_of(uint16_t opcode) {
  if (opcode & 0x1000) {
    unsigned mode = opcode & 15, pair = mode >= 12 ? R_XL : mode >= 8 ? R_YL : R_ZL;
    return word_at(avr->data + pair) - ((mode & 3) == 2);
  }
  unsigned offset = (opcode & 7) | (opcode >> 7 & 0x18) | (opcode >> 8 & 0x20);
  return word_at(avr->data + (opcode & 8 ? R_YL : R_ZL)) + offset;
}

// Gives the entry's number plus 1, or 0 if there is no room.
static unsigned keep(int kind, uint64_t key, uint16_t start, uint16_t end) {
  unsigned entry = 0;
  key = (key * 31 + start) * 3 + kind;
  while (entry < writes_count && keys[entry] != key) entry++;
  if (entry == MOST_WRITES) return 0;
  if (entry == writes_count) {
    keys[writes_count++] = key;
    writes[entry] = (typeof(*writes)){.kind = kind, .start = start};
    calls_copy(&writes[entry].chain);
    calls_copy_frames(writes[entry].frames);
  }
  if (end > writes[entry].end) writes[entry].end = end;
  return entry + 1;
}

// `text[length] = 0`, just after the text was filled.
static void follow_terminator(uint16_t opcode, uint64_t key, uint16_t address) {
  const Stretch* text = approaching[address];
  bool is_plain = opcode == 0x8210 || opcode == 0x8218 || opcode == 0x921C;
  if (is_plain && text && text->key != key && text->stores >= LEAST_STORES &&
      text->last + 1 == address && avr->cycle - text->at < TERMINATOR_CYCLES) {
    keep(TERMINATED, key, text->start, address + 1);
  }
}

// Before the instruction runs.
void writes_follow_store(void) {
  uint16_t opcode = word_at(avr->flash + avr->pc), address = address_of(opcode);
  if (address <= avr->ioend || address > avr->ramend || !calls_depth()) return;
  uint64_t key = calls_digest() * 1000003 + avr->pc;
  if (calls_holds_return_address(address)) keep(HIT_RETURN_ADDRESS, key, address, address + 1);
  follow_terminator(opcode, key, address);
  Stretch* stretch = &stretches[key * 0x9E3779B97F4A7C15 >> 54];
  uint16_t stride = address - stretch->last;
  bool is_next = stretch->stores > 1 ? stride == stretch->stride : stride && stride <= 4;
  if (stretch->key != key || !is_next) *stretch = (Stretch){.key = key, .start = address};
  stretch->stride = stride;
  stretch->last = address;
  stretch->at = avr->cycle;
  if (++stretch->stores < LEAST_STORES) return;
  approaching[address + 1] = stretch;
  if (stretch->stores == LEAST_STORES) stretch->entry = keep(FILLED, key, stretch->start, 0);
  if (stretch->entry && address >= writes[stretch->entry - 1].end) {
    writes[stretch->entry - 1].end = address + 1;
  }
}

void writes_forget(void) {
  writes_count = 0;
  memset(stretches, 0, sizeof stretches);
}
