// Straight runs of instructions, which simavr can execute in one call, and how often each ran.
#include <string.h>

#include "core.h"

enum { NOT_TAKEN, TAKEN, INDIRECT_TARGET, EDGES_PER_WORD = 4, LONGEST_BLOCK = 200 };
enum { STRAIGHT = 1, CONDITIONAL, INDIRECT, DIRECT };

bool counting;
// By word address: the runs that began there, less those that ended just before.
int64_t count_flow[FLASH_WORDS + 1];
// By edge: a branch's two ways at its own address, and an indirect jump at its target's.
uint64_t count_edges[FLASH_WORDS * EDGES_PER_WORD];
// The edges since `count_forget_recent`, each with its total before then.
struct {
  uint64_t edge, count;
} count_recent[FLASH_WORDS * EDGES_PER_WORD];
unsigned count_recent_length;

static bool is_recent[FLASH_WORDS * EDGES_PER_WORD];
static struct {
  uint8_t cycles;
  uint8_t kind;
  bool is_store, is_delay;
} blocks[FLASH_WORDS];
static uint8_t decoded_flash[2 * FLASH_WORDS];
static bool may_be_stale;

static int kind_of(uint16_t opcode) {
  bool is_branch = (opcode & 0xF800) == 0xF000;
  bool is_skip =
      (opcode & 0xFC00) == 0x1000 || (opcode & 0xFC00) == 0xFC00 || (opcode & 0xFD00) == 0x9900;
  if (is_branch || is_skip) return CONDITIONAL;
  if ((opcode & 0xFEEF) == 0x9409) return INDIRECT;
  bool is_return = (opcode & 0xFFEF) == 0x9508;
  return is_return || (opcode & 0xE000) == 0xC000 || (opcode & 0xFE0C) == 0x940C ? DIRECT
                                                                                 : STRAIGHT;
}

// Too few would only split the block; too many would carry a run past its end.
static unsigned least_cycles(uint16_t opcode) {
  bool is_load_or_store = (opcode & 0xD000) == 0x8000 || (opcode & 0xFC00) == 0x9000;
  bool is_word_bit_or_product = opcode >= 0x9600 && opcode < 0xA000;
  return is_load_or_store || is_word_bit_or_product ? 2 : 1;
}

static void decode(void) {
  clock_find();
  for (unsigned word = avr->reset_pc / 2; word--;) {
    uint16_t opcode = word_at(avr->flash + 2 * word);
    unsigned next = word + ((opcode & 0xFC0F) == 0x9000 ? 2 : 1);
    blocks[word].kind = kind_of(opcode);
    blocks[word].is_delay = clock_find_delay(2 * word).left;
    blocks[word].is_store = is_pointer_store(opcode);
    bool goes_on =
        blocks[word].kind == STRAIGHT && next < avr->reset_pc / 2 && !blocks[next].is_store;
    blocks[word].cycles =
        goes_on ? earlier(least_cycles(opcode) + blocks[next].cycles, LONGEST_BLOCK) : 1;
  }
}

void count_forget_recent(void) {
  while (count_recent_length) is_recent[count_recent[--count_recent_length].edge] = false;
}

// A new program starts new counts.
static void follow_flash(void) {
  may_be_stale = false;
  if (!memcmp(decoded_flash, avr->flash, avr->reset_pc)) return;
  memcpy(decoded_flash, avr->flash, avr->reset_pc);
  decode();
  count_clear();
}

void count_clear(void) {
  count_forget_recent();
  memset(count_flow, 0, (avr->reset_pc / 2 + 1) * sizeof *count_flow);
  memset(count_edges, 0, avr->reset_pc / 2 * EDGES_PER_WORD * sizeof *count_edges);
}

void blocks_reset(void) { may_be_stale = true; }

unsigned block_cycles(avr_flashaddr_t pc) {
  // Only the bootloader can write the flash.
  if (pc >= avr->reset_pc) {
    may_be_stale = true;
    return 1;
  }
  if (may_be_stale) follow_flash();
  return blocks[pc / 2].cycles;
}

bool is_jump(avr_flashaddr_t pc) { return blocks[pc / 2 % FLASH_WORDS].kind != STRAIGHT; }

bool starts_with_store(avr_flashaddr_t pc) { return blocks[pc / 2 % FLASH_WORDS].is_store; }

bool is_delay(avr_flashaddr_t pc) { return blocks[pc / 2 % FLASH_WORDS].is_delay; }

static void count_edge(unsigned word, unsigned way) {
  unsigned edge = word * EDGES_PER_WORD + way;
  if (!is_recent[edge]) {
    is_recent[edge] = true;
    count_recent[count_recent_length].edge = edge;
    count_recent[count_recent_length++].count = count_edges[edge];
  }
  count_edges[edge]++;
}

void count_block(avr_flashaddr_t first, avr_flashaddr_t last, avr_flashaddr_t next) {
  if (last >= avr->reset_pc) return;
  count_flow[first / 2]++;
  count_flow[last / 2 + 1]--;
  if (blocks[last / 2].kind == CONDITIONAL) {
    count_edge(last / 2, next == last + 2 ? NOT_TAKEN : TAKEN);
  } else if (blocks[last / 2].kind == INDIRECT && next < avr->reset_pc) {
    count_edge(next / 2, INDIRECT_TARGET);
  }
}
