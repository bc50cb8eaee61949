// The chain of calls, followed as they are made. Reading it off the stack would mean guessing:
// optimised code keeps no frame pointer, old return addresses linger, and a crash may destroy it.
#include <string.h>

#include "core.h"

enum { MOST_CALLS = 4096, SAMPLES = 256, TRANSFERS = 128, ERASED = 0xFFFF };
// About 16 ms, and no multiple of a timer's period.
enum { SAMPLE_CYCLES = 250007, KEPT = 16 };
// As a target: the chain was interrupted here. As a call: it only makes room on the stack.
enum { INTERRUPT = -1, CALL_OF_NEXT = 0xD000 };

// The first thing that went wrong since `calls_forget`, if its length is not 0.
Call calls_mishap[MOST_CALLS + 1];
unsigned calls_mishap_length;
const char* calls_mishap_text;
// A ring of the latest chains.
Call calls_samples[SAMPLES][CHAIN_CALLS + 1];
unsigned calls_sample_lengths[SAMPLES], calls_sample_count;

// Each chain that has moved bytes to or from the network chip. Offsets count from the last change
// of direction, so those of a read lie in the reply. `stops` counts the replies that it read last.
struct {
  int32_t kind, first, last, stops, length;
  Call chain[CHAIN_CALLS + 1];
} calls_transfers[TRANSFERS];
unsigned calls_transfer_count;

static Call kept[KEPT][CHAIN_CALLS + 1];
static unsigned kept_lengths[KEPT];
static Call calls[MOST_CALLS];
static struct {
  uint16_t pointer, frame;
  avr_flashaddr_t address;
  uint64_t digest;
} returns[MOST_CALLS];
static unsigned depth, depth_before_move;
static avr_flashaddr_t moved_at;
static uint16_t last_pointer;
static int last_rise;
static uint64_t sample_at;

void calls_note_mishap(const char* text, avr_flashaddr_t at) {
  if (calls_mishap_length) return;
  // An instruction that calls or returns belongs to the function in which it began.
  unsigned callers = at == moved_at ? depth_before_move : depth;
  memcpy(calls_mishap, calls, callers * sizeof *calls);
  calls_mishap[callers] = (Call){at, 0};
  calls_mishap_length = callers + 1;
  calls_mishap_text = text;
}

static void enter(uint16_t pointer, int32_t target, unsigned size) {
  if (depth == MOST_CALLS) return;
  calls[depth] = (Call){avr->pc, target};
  returns[depth].pointer = pointer;
  returns[depth].frame = word_at(avr->data + R_YL);
  returns[depth].digest = calls_digest() * 1000003 + avr->pc;
  returns[depth++].address = avr->pc + size;
}

static void follow_call(uint16_t pointer, uint16_t opcode) {
  if ((opcode & 0xFE0E) == 0x940E) {
    enter(pointer, 2 * ((opcode & 1) << 16 | word_at(avr->flash + avr->pc + 2)), 4);
  } else if ((opcode & 0xF000) == 0xD000 && opcode != CALL_OF_NEXT) {
    enter(pointer, (avr->pc + 2 + ((int16_t)(opcode << 4) >> 3)) & avr->flashend, 2);
  } else if ((opcode & 0xFFEF) == 0x9509) {
    avr_flashaddr_t target = 2 * word_at(avr->data + R_ZL);
    if (!target || target >= avr->flashend || word_at(avr->flash + target) == ERASED) {
      calls_note_mishap("called through a null or wild pointer", avr->pc);
    }
    enter(pointer, target, 2);
  }
}

static void follow_return(uint16_t pointer) {
  if (!depth || returns[depth - 1].pointer != last_pointer) {
    // After a push this is a jump. Else it is another task's stack, whose callers are not known.
    if (last_rise != -1) depth = 0;
    return;
  }
  avr_flashaddr_t word = 0;
  for (unsigned at = last_pointer + 1; at <= pointer; at++) word = word << 8 | avr->data[at];
  if (2 * word != returns[--depth].address) {
    calls_note_mishap("found its return address overwritten", avr->pc);
  }
  resources_follow_return();
}

void calls_follow_stack(uint16_t pointer) {
  depth_before_move = depth;
  moved_at = avr->pc;
  int rise = pointer - last_pointer;
  if (is_entering_interrupt) {
    enter(pointer, INTERRUPT, 0);
  } else if (rise == -avr->address_size) {
    follow_call(pointer, word_at(avr->flash + avr->pc));
  } else if (rise == avr->address_size && (word_at(avr->flash + avr->pc) & 0xFFEF) == 0x9508) {
    follow_return(pointer);
  }
  while (depth && returns[depth - 1].pointer < pointer) depth--;
  last_pointer = pointer;
  last_rise = rise;
}

static unsigned copy_chain(Call* chain) {
  unsigned callers = earlier(depth, CHAIN_CALLS);
  memcpy(chain, calls, callers * sizeof *calls);
  chain[callers] = (Call){callers < depth ? calls[callers].site : (int)avr->pc, 0};
  return callers + 1;
}

// Between two instructions.
void calls_sample(void) {
  moved_at = UINT32_MAX;
  if (avr->cycle < sample_at || avr->pc >= avr->reset_pc) return;
  sample_at = avr->cycle + SAMPLE_CYCLES;
  unsigned slot = calls_sample_count++ % SAMPLES;
  calls_sample_lengths[slot] = copy_chain(calls_samples[slot]);
}

unsigned calls_depth(void) { return depth; }

uint64_t calls_digest(void) { return depth ? returns[depth - 1].digest : 0; }

void calls_copy(Chain* chain) { chain->length = copy_chain(chain->calls); }

void calls_copy_frames(int32_t* frames) {
  for (unsigned i = 0; i <= earlier(depth, CHAIN_CALLS); i++) {
    frames[i] = i < depth ? returns[i].frame : word_at(avr->data + R_YL);
  }
}

bool calls_holds_return_address(uint16_t address) {
  for (unsigned i = depth; i-- && returns[i].pointer < address;) {
    if (address - returns[i].pointer <= avr->address_size) return true;
  }
  return false;
}

// Another task's callers are not known.
void calls_switch_stack(uint16_t pointer) {
  depth = 0;
  last_pointer = pointer;
}

// Reservoir sampling by time, with a hash for chance.
void calls_keep(uint64_t cycles, uint64_t total) {
  uint64_t chance = total * 0x9E3779B97F4A7C15 >> 16;
  for (unsigned i = earlier((KEPT * cycles + chance % total) / total, KEPT); i--;) {
    unsigned slot = ((chance >> 40) + i) % KEPT;
    kept_lengths[slot] = copy_chain(kept[slot]);
  }
}

static unsigned samples_due(void) {
  if (avr->cycle < sample_at) return 0;
  uint64_t due = (avr->cycle - sample_at) / SAMPLE_CYCLES + 1;
  sample_at += due * SAMPLE_CYCLES;
  return earlier(due, SAMPLES);
}

void calls_repeat_kept(void) {
  for (unsigned due = samples_due(); due--;) {
    unsigned from = calls_sample_count % KEPT, slot = calls_sample_count++ % SAMPLES;
    calls_sample_lengths[slot] = kept_lengths[from];
    memcpy(calls_samples[slot], kept[from], kept_lengths[from] * sizeof *calls);
  }
}

void calls_repeat_present(void) {
  for (unsigned due = samples_due(); due--;) {
    unsigned slot = calls_sample_count++ % SAMPLES;
    calls_sample_lengths[slot] = copy_chain(calls_samples[slot]);
  }
}

static bool is_present_chain(unsigned slot, int kind, unsigned callers) {
  return calls_transfers[slot].kind == kind && calls_transfers[slot].length == (int)callers + 1 &&
         calls_transfers[slot].chain[callers].site == (int)avr->pc &&
         !memcmp(calls_transfers[slot].chain, calls, callers * sizeof *calls);
}

void calls_note_transfer(Transfer kind) {
  static unsigned previous;
  static int offset;
  unsigned callers = earlier(depth, CHAIN_CALLS), slot = previous;
  if (slot >= calls_transfer_count || !is_present_chain(slot, kind, callers)) {
    for (slot = 0; slot < calls_transfer_count && !is_present_chain(slot, kind, callers);) slot++;
  }
  if (slot == TRANSFERS) return;
  if (previous < calls_transfer_count && calls_transfers[previous].kind == (int)kind) {
    calls_transfers[previous].stops--;
    offset++;
  } else {
    offset = 0;
  }
  if (slot == calls_transfer_count) {
    memset(&calls_transfers[calls_transfer_count++], 0, sizeof *calls_transfers);
    calls_transfers[slot].kind = kind;
    calls_transfers[slot].first = offset;
    calls_transfers[slot].length = callers + 1;
    memcpy(calls_transfers[slot].chain, calls, callers * sizeof *calls);
    calls_transfers[slot].chain[callers].site = avr->pc;
  }
  if (offset < calls_transfers[slot].first) calls_transfers[slot].first = offset;
  if (offset > calls_transfers[slot].last) calls_transfers[slot].last = offset;
  calls_transfers[previous = slot].stops++;
}

void calls_forget(void) { calls_mishap_length = calls_sample_count = 0; }

void calls_reset(void) {
  depth = depth_before_move = sample_at = 0;
  last_pointer = avr->ramend;
}
