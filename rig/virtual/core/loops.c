// Finds out how long a waiting loop will go on, without running it.
//
// One round is recorded as operations on cells: registers, flags and RAM. Most of them give the
// same result in every round. The others depend on the clock, or on a cell that the round changes.
// Only those few are worked out for the rounds to come, until a branch would go the other way.
#include <avr_ioport.h>
#include <avr_timer.h>
#include <string.h>

#include "core.h"

enum { MOST_OPERATIONS = 24000, MOST_WORK = 250000, MOST_PASSES = 6, CHIP_SELECT = 10 };
enum { MOST_LINEAR_OPERATIONS = 512, LEAST_WINDOW = 200 };
// Cell 0 to the end of RAM are those addresses. What follows FLAGS does not outlast a round.
enum { CARRY = LARGEST_RAM, FLAGS, NONE, UNUSED, SPARE, SPARE_CARRY, SPARE_FLAGS };
enum { MILLIS = SPARE_FLAGS + 1, TICKS, COUNTER, DIVIDEND, DIVISOR, QUOTIENT, REMAINDER };
enum { CONSTANTS = REMAINDER + 1, CELLS = 1 << 16 };
// As in SREG.
enum { Z = 1 << S_Z, N = 1 << S_N, V = 1 << S_V, S = 1 << S_S };
enum { TIFR0 = 0x35, TIFR5 = 0x3A, EIMSK = 0x3D, TCNT0 = 0x46, SPCR = 0x4C, SPSR, SPDR };
enum { RAMPZ = 0x5B, EIND, ADCL = 0x78, ADCH, ADCSRA, ADCSRB, ADMUX };

// FIXED has inputs that must not vary, such as an address. The loop ends where an EXPECT fails.
typedef enum {
  FIXED,
  EXPECT,
  COPY,
  ADD,
  SUBTRACT,
  AND,
  OR,
  XOR,
  ROTATE,
  PACK_STATUS,
  UNPACK_STATUS,
  CLOCK,
  BYTE,
  JOIN,
  DIVIDE
} Kind;

// As a rule: two operands, the carry and the other flags in; the result and those flags out.
typedef struct {
  uint16_t kind, in[4], out[3];
} Operation;

// An input of NONE stands for its value.
typedef struct {
  Operation operation;
  uint32_t values[4];
} Recorded;

typedef struct {
  Operation operations[2 * MOST_OPERATIONS];
  unsigned length;
} Slice;

uint64_t loops_work;

static enum { UNWRITABLE, WRITABLE, IF_UNCHANGED } io_writes[IO_END];
static bool is_counter[IO_END];
static Pin chip_pin;

static Recorded trace_of_round[MOST_OPERATIONS + 64];
static struct {
  avr_flashaddr_t pc;
  uint16_t stack, resume_stack;
  uint64_t chain, started_at, delayed, ticked, ticked_from, first_fed, last_fed, longest_unfed;
  unsigned depth, length, steps, written_count;
  bool has_fresh_clock, has_failed, began_too_soon, reads_devices, uses_spi, uses_adc;
} round_;
static uint8_t before[FLAGS + 1];
static bool is_written[CONSTANTS];
static uint16_t written[FLAGS + 1];
// 0 for a cell that is the same in each round, else how many rounds its value reaches back, plus 1.
static uint8_t reach[CONSTANTS], reach_at_start[CONSTANTS];
static uint32_t cells[CELLS];
static Slice everything, branches;
static Clock clock;
static uint64_t round_start;
// What the last tick took, in cycles.
static unsigned tick_cost;
// After this many instructions the round is begun anew.
static unsigned window, first_window;

static inline uint32_t flags_of(uint8_t result, bool overflow, bool may_be_zero) {
  bool negative = result >> 7;
  return (!result && may_be_zero) * Z | negative * N | overflow * V | (negative ^ overflow) * S;
}

// False if the loop ends here.
static inline bool evaluate(const Operation* op) {
  uint32_t a = cells[op->in[0]], b = cells[op->in[1]], c = cells[op->in[2]], d = cells[op->in[3]];
  uint32_t result = 0, second = 0, third = 0;
  switch ((Kind)op->kind) {
    case FIXED:
      break;
    case EXPECT:
      return (a & b) == c;
    case COPY:
      result = a;
      break;
    case ADD:
      result = (a + b + c) & 0xFF, second = (a + b + c) >> 8;
      third = flags_of(result, (a ^ result) & (b ^ result) & 0x80, d & Z);
      break;
    case SUBTRACT:
      result = (a - b - c) & 0xFF, second = a < b + c;
      third = flags_of(result, (a ^ b) & (a ^ result) & 0x80, d & Z);
      break;
    case AND:
    case OR:
    case XOR:
      result = op->kind == AND ? a & b : op->kind == OR ? a | b : a ^ b;
      third = flags_of(result, false, true);
      break;
    case ROTATE:
      result = a >> 1 | c << 7, second = a & 1, third = flags_of(result, c ^ second, true);
      break;
    case PACK_STATUS:
      result = a | c | d;
      break;
    case UNPACK_STATUS:
      second = a & 1, third = a & (Z | N | V | S);
      break;
    case CLOCK: {
      Clock then = clock_at(clock, round_start + (a | (uint64_t)b << 32));
      result = then.millis, second = then.ticks;
      third = (round_start + a - then.ticked_at) % TICK_CYCLES / 64;
      break;
    }
    case BYTE:
      result = a >> 8 * b & 0xFF;
      break;
    case JOIN:
      result = a | b << 8 | c << 16 | d << 24;
      break;
    case DIVIDE:
      result = b ? a / b : UINT32_MAX, second = b ? a % b : a;
      break;
  }
  cells[op->out[0]] = result, cells[op->out[1]] = second, cells[op->out[2]] = third;
  return true;
}

static uint8_t status_register(void) {
  uint8_t status = 0;
  for (int bit = 0; bit < 8; bit++) status |= avr->sreg[bit] << bit;
  return status;
}

static uint32_t value_of(unsigned cell) {
  if (cell < CARRY) return avr->data[cell];
  if (cell == CARRY) return avr->sreg[S_C];
  return cell == FLAGS ? status_register() & (Z | N | V | S) : cells[cell];
}

static uint16_t stack_pointer(void) { return word_at(avr->data + R_SPL); }

// An input is a cell, or a value that `constant` has marked.
static uint64_t constant(uint32_t value) { return 1ull << 32 | value; }
static const uint64_t NO = 1ull << 32;

static void note(Kind kind, uint64_t a, uint64_t b, uint64_t c, uint64_t d, unsigned result,
                 unsigned second, unsigned third) {
  const uint64_t inputs[] = {a, b, c, d};
  Recorded* next = &trace_of_round[round_.length++];
  next->operation = (Operation){kind, {0}, {result, second, third}};
  Operation on_values = {kind, {0}, {UNUSED, UNUSED, UNUSED}};
  for (int i = 0; i < 4; i++) {
    next->operation.in[i] = inputs[i] >> 32 ? NONE : inputs[i];
    next->values[i] = inputs[i] >> 32 ? (uint32_t)inputs[i] : value_of(inputs[i]);
    cells[on_values.in[i] = CONSTANTS + i] = next->values[i];
  }
  for (int i = 0; i < 3; i++) {
    unsigned cell = next->operation.out[i];
    if (cell > FLAGS) {
      on_values.out[i] = cell;
    } else if (!is_written[cell]) {
      is_written[cell] = true;
      written[round_.written_count++] = cell;
    }
  }
  // The processor works out the real cells, but not those between two operations.
  if (result > UNUSED || second > UNUSED || third > UNUSED) evaluate(&on_values);
}

static void note_copy(unsigned to, uint64_t from) {
  note(COPY, from, NO, NO, NO, to, UNUSED, UNUSED);
}

static void note_fixed(uint64_t a, uint64_t b) {
  note(FIXED, a, b, NO, NO, UNUSED, UNUSED, UNUSED);
}

static void note_branch(unsigned cell, uint8_t mask) {
  note(EXPECT, cell, constant(mask), constant(value_of(cell) & mask), NO, UNUSED, UNUSED, UNUSED);
}

static void note_sum(Kind kind, unsigned to, uint64_t a, uint64_t b, bool with_carry) {
  bool keeps_zero = with_carry && kind == SUBTRACT;
  if (a == b && kind == SUBTRACT) a = b = NO;
  note(kind, a, b, with_carry ? CARRY : NO, keeps_zero ? FLAGS : constant(Z), to, CARRY, FLAGS);
}

static void note_logic(Kind kind, unsigned to, uint64_t b) {
  bool clears = kind == XOR && to == b;
  note(kind, clears ? NO : to, clears ? NO : b, NO, NO, to, UNUSED, FLAGS);
}

static void note_clock(unsigned to, unsigned counter, unsigned byte) {
  round_.has_failed |= !clock_is_ticking();
  uint64_t offset = avr->cycle - round_.started_at;
  if (!round_.has_fresh_clock) {
    note(CLOCK, constant(offset), constant(offset >> 32), NO, NO, MILLIS, TICKS, COUNTER);
  }
  round_.has_fresh_clock = true;
  note(BYTE, counter, constant(byte), NO, NO, to, UNUSED, UNUSED);
}

static void note_io_read(uint16_t address) {
  // micros() looks for a tick that is pending.
  if (address == TIFR0 && round_.has_fresh_clock && !(avr->data[TIFR0] & 1)) return;
  bool is_stale = (address == SPDR && !round_.uses_spi) ||
                  ((address == ADCL || address == ADCH) && !round_.uses_adc);
  round_.has_failed |= is_counter[address];
  round_.began_too_soon |= is_stale;
  round_.reads_devices |= address != R_SPL && address != R_SPH;
}

static void note_io_write(uint16_t address, uint8_t value) {
  if (address == R_SPL || address == R_SPH) return;
  uint8_t may_change = address == chip_pin.port ? chip_pin.mask : 0;
  bool is_unchanged = !((value ^ avr->data[address]) & ~may_change);
  round_.has_failed |= io_writes[address] == IF_UNCHANGED ? !is_unchanged : !io_writes[address];
  round_.uses_spi |= address == SPDR;
  round_.uses_adc |= address == ADCSRA;
  if (address != SPDR && address != SPSR) note_copy(address, NO);
}

static void note_load(unsigned to, uint16_t address) {
  if (address == R_SREG) {
    uint8_t others = status_register() & ~(1 | Z | N | V | S);
    note(PACK_STATUS, constant(others), NO, CARRY, FLAGS, to, UNUSED, UNUSED);
  } else if (address == TCNT0) {
    note_clock(to, COUNTER, 0);
  } else if (clock_holds_counter(address)) {
    uint16_t byte = address - clock_millis_address;
    note_clock(to, byte < 4 ? MILLIS : TICKS, byte < 4 ? byte : address - clock_ticks_address);
  } else if (address > avr->ramend) {
    round_.has_failed = true;
  } else if (address >= 32 && address <= avr->ioend) {
    note_io_read(address);
    note_copy(to, NO);
  } else {
    note_copy(to, address);
  }
}

static void note_store(uint16_t address, unsigned from) {
  if (address == R_SREG) {
    note(UNPACK_STATUS, from, NO, NO, NO, UNUSED, CARRY, FLAGS);
  } else if (address > avr->ramend || clock_holds_counter(address)) {
    round_.has_failed = true;
  } else if (address >= 32 && address <= avr->ioend) {
    note_fixed(from, NO);
    note_io_write(address, avr->data[from]);
  } else {
    note_copy(address, from);
  }
}

static void note_access(uint16_t opcode, uint16_t address) {
  unsigned other = opcode >> 4 & 31;
  opcode & 0x0200 ? note_store(address, other) : note_load(other, address);
}

static uint16_t note_pointer(unsigned pair) {
  note_fixed(pair, pair + 1);
  return word_at(avr->data + pair);
}

// 0x9000 to 0x93FF.
static void note_load_or_store(uint16_t opcode) {
  unsigned mode = opcode & 15;
  if (mode == 0) {
    note_access(opcode, word_at(avr->flash + avr->pc + 2));
  } else if (mode == 15) {
    note_access(opcode, stack_pointer() + !(opcode & 0x0200));
  } else if (mode >= 4 && mode < 8) {
    note_pointer(R_ZL);
    note_copy(opcode >> 4 & 31, NO);
    if (mode & 1) note_copy(R_ZL, NO), note_copy(R_ZH, NO);
  } else {
    unsigned pair = mode >= 12 ? R_XL : mode >= 8 ? R_YL : R_ZL;
    note_access(opcode, note_pointer(pair) - ((mode & 3) == 2));
    if (mode & 3) note_copy(pair, NO), note_copy(pair + 1, NO);
  }
}

static void note_call(void) {
  for (int i = 0; i < avr->address_size; i++) note_copy(stack_pointer() - i, NO);
}

static void note_feeding(void) {
  uint64_t unfed = avr->cycle - (round_.first_fed ? round_.last_fed : avr->cycle);
  if (unfed > round_.longest_unfed) round_.longest_unfed = unfed;
  if (!round_.first_fed) round_.first_fed = avr->cycle;
  round_.last_fed = avr->cycle;
}

// 0x9400 to 0x95FF.
static void note_single(uint16_t opcode) {
  unsigned d = opcode >> 4 & 31, low = opcode & 15;
  if (low == 0 || low == 1) {
    note_sum(SUBTRACT, d, constant(low ? 0 : 0xFF), d, false);
    if (low == 0) note_copy(CARRY, NO);
  } else if (low == 3 || low == 10) {
    note(low == 3 ? ADD : SUBTRACT, d, constant(1), NO, constant(Z), d, UNUSED, FLAGS);
  } else if (low == 6 || low == 7) {
    note(ROTATE, d, NO, low == 7 ? CARRY : NO, NO, d, CARRY, FLAGS);
  } else if (low == 2 || low == 5) {
    note(FIXED, d, NO, NO, NO, d, low == 5 ? CARRY : UNUSED, low == 5 ? FLAGS : UNUSED);
  } else if (low >= 12 || low == 9) {
    if (low == 9) note_pointer(R_ZL);
    if (low == 9 ? opcode & 0x0100 : low >= 14) note_call();
  } else if (opcode < 0x9500 && low == 8) {
    if (!(d & 7)) note_copy(CARRY, NO);
    if ((d & 7) && (d & 7) <= S_S) note(FIXED, FLAGS, NO, NO, NO, UNUSED, UNUSED, FLAGS);
  } else if (opcode == 0x9508) {
    for (int i = 1; i <= avr->address_size; i++) note_fixed(stack_pointer() + i, NO);
  } else if (opcode == 0x95A8) {
    note_feeding();
  } else {
    round_.has_failed = true;
  }
}

static void note_product(unsigned a, unsigned b) {
  note(FIXED, a, b, NO, NO, 0, CARRY, FLAGS);
  note_copy(1, NO);
}

// 0x9600 to 0x9FFF.
static void note_word_or_bit(uint16_t opcode) {
  uint16_t port = 32 + (opcode >> 3 & 31);
  uint8_t bit = 1 << (opcode & 7);
  if (opcode < 0x9800) {
    Kind kind = opcode & 0x0100 ? SUBTRACT : ADD;
    unsigned pair = 24 + (opcode >> 3 & 6), amount = (opcode & 15) | (opcode >> 2 & 0x30);
    note(kind, pair, constant(amount), NO, constant(Z), pair, SPARE_CARRY, SPARE_FLAGS);
    note(kind, pair + 1, NO, SPARE_CARRY, SPARE_FLAGS, pair + 1, CARRY, FLAGS);
  } else if (opcode >= 0x9C00) {
    note_product(opcode >> 4 & 31, (opcode & 15) | (opcode >> 5 & 16));
  } else if (opcode & 0x0100) {
    note_io_read(port);
  } else {
    note_io_write(port, opcode & 0x0200 ? avr->data[port] | bit : avr->data[port] & ~bit);
  }
}

static void note_two_registers(uint16_t opcode) {
  unsigned d = opcode >> 4 & 31, r = (opcode & 15) | (opcode >> 5 & 16);
  switch (opcode >> 10) {
    case 0:
      if (opcode >= 0x0200) {
        unsigned mask = opcode < 0x0300 ? 15 : 7;
        note_product(16 + (d & mask), 16 + (r & mask));
      } else if (opcode) {
        for (int i = 0; i < 2; i++) note_copy(2 * (d & 15) + i, 2 * (r & 15) + i);
      }
      return;
    case 1:
    case 5:
      return note_sum(SUBTRACT, UNUSED, d, r, !(opcode & 0x1000));
    case 2:
    case 6:
      return note_sum(SUBTRACT, d, d, r, !(opcode & 0x1000));
    case 3:
    case 7:
      return note_sum(ADD, d, d, r, opcode & 0x1000);
    case 4:
      note(XOR, d, r, NO, NO, UNUSED, UNUSED, SPARE_FLAGS);
      return note_branch(SPARE_FLAGS, Z);
    case 11:
      return note_copy(d, r);
    default:
      return note_logic(opcode >> 10 == 8 ? AND : opcode >> 10 == 9 ? XOR : OR, d, r);
  }
}

// 0xF000 to 0xFFFF. The T and I flags never vary.
static void note_bit_test(uint16_t opcode) {
  unsigned d = opcode >> 4 & 31, bit = opcode & 7;
  if (opcode >= 0xFC00) {
    note_branch(d, 1 << bit);
  } else if (opcode >= 0xF800) {
    note(FIXED, d, NO, NO, NO, opcode < 0xFA00 ? d : UNUSED, UNUSED, UNUSED);
  } else if (bit <= S_S) {
    note_branch(bit == S_C ? CARRY : FLAGS, 1 << bit);
  } else {
    round_.has_failed |= bit == S_H;
  }
}

static void note_instruction(uint16_t opcode) {
  unsigned d = opcode >> 4 & 31, upper = 16 | d, high = opcode >> 12;
  uint64_t immediate = constant((opcode & 15) | (opcode >> 4 & 0xF0));
  if (high < 3) {
    note_two_registers(opcode);
  } else if (high < 6) {
    note_sum(SUBTRACT, high == 3 ? UNUSED : upper, upper, immediate, high == 4);
  } else if (high < 8) {
    note_logic(high == 6 ? OR : AND, upper, immediate);
  } else if (high == 8 || high == 10) {
    unsigned offset = (opcode & 7) | (opcode >> 7 & 0x18) | (opcode >> 8 & 0x20);
    note_access(opcode, note_pointer(opcode & 8 ? R_YL : R_ZL) + offset);
  } else if (high == 9) {
    (opcode < 0x9400   ? note_load_or_store
     : opcode < 0x9600 ? note_single
                       : note_word_or_bit)(opcode);
  } else if (high == 11) {
    uint16_t port = 32 + ((opcode & 15) | (opcode >> 5 & 0x30));
    opcode & 0x0800 ? note_store(port, d) : note_load(d, port);
  } else if (high == 13) {
    note_call();
  } else if (high == 14) {
    note_copy(upper, NO);
  } else if (high == 15) {
    note_bit_test(opcode);
  }
}

// libgcc's __udivmodsi4, whose own branches depend on every bit, as in `millis() / 1000`.
static bool note_division(void) {
  static const uint8_t start[] = {0xA1, 0xE2, 0x1A, 0x2E, 0xAA, 0x1B,
                                  0xBB, 0x1B, 0xFD, 1,    13,   0xC0};
  if (memcmp(avr->flash + avr->pc, start, sizeof start)) return false;
  note(JOIN, 22, 23, 24, 25, DIVIDEND, UNUSED, UNUSED);
  note(JOIN, 18, 19, 20, 21, DIVISOR, UNUSED, UNUSED);
  note(DIVIDE, DIVIDEND, DIVISOR, NO, NO, QUOTIENT, REMAINDER, UNUSED);
  for (int i = 0; i < 4; i++) {
    note(BYTE, QUOTIENT, constant(i), NO, NO, 18 + i, UNUSED, UNUSED);
    note(BYTE, REMAINDER, constant(i), NO, NO, 22 + i, UNUSED, UNUSED);
    note(BYTE, REMAINDER, constant(i), NO, NO, i < 2 ? R_XL + i : R_ZL + i - 2, UNUSED, UNUSED);
  }
  note(COPY, NO, NO, NO, NO, 1, CARRY, FLAGS);
  round_.resume_stack = stack_pointer() + avr->address_size;
  return true;
}

// A delay of a fixed length takes that long, whenever it starts.
void loops_note_delay(Delay delay, uint64_t cycles) {
  for (int i = 0; i < 4; i++) {
    note(FIXED, delay.left + i, NO, NO, NO, delay.left + i, delay.start + i, DELAY_NOW + i);
  }
  round_.delayed += cycles;
  calls_keep(cycles, round_.steps + round_.delayed + 1);
}

void loops_note_tick(void) {
  round_.ticked_from = avr->cycle;
  if (!round_.resume_stack) round_.resume_stack = stack_pointer() + avr->address_size;
}

static unsigned constant_count;

static uint16_t new_constant(uint32_t value) {
  if (value < 256) return CONSTANTS + value;
  cells[constant_count] = value;
  return constant_count++;
}

// Follows what varies through the round, and keeps those operations. False if an address varies.
static bool follow_variables(void) {
  everything.length = 0;
  constant_count = CONSTANTS + 256;
  for (unsigned i = 0; i < round_.written_count; i++)
    reach[written[i]] = reach_at_start[written[i]];
  for (Recorded* next = trace_of_round; next < trace_of_round + round_.length; next++) {
    const Operation* op = &next->operation;
    uint8_t furthest = op->kind == CLOCK;
    for (int i = 0; i < 4; i++)
      furthest = reach[op->in[i]] > furthest ? reach[op->in[i]] : furthest;
    loops_work++;
    if (furthest) {
      if (op->kind == FIXED || constant_count > CELLS - 4) return false;
      Operation* kept = &everything.operations[everything.length++];
      *kept = *op;
      for (int i = 0; i < 4; i++) {
        if (!reach[op->in[i]]) kept->in[i] = new_constant(next->values[i]);
      }
    }
    for (int i = 0; i < 3; i++) reach[op->out[i]] = furthest;
  }
  return true;
}

// False if the round cannot be repeated. One that `has_memory` builds on all before it, as a
// counter.
static bool find_variables(bool* has_memory) {
  for (unsigned i = 0; i < round_.written_count; i++) {
    unsigned cell = written[i];
    reach_at_start[cell] = value_of(cell) != before[cell];
    if (reach_at_start[cell] && cell >= 32 && cell <= avr->ioend) return false;
  }
  for (int pass = 1;; pass++) {
    if (!follow_variables()) return false;
    bool has_spread = false;
    *has_memory = false;
    for (unsigned i = 0; i < round_.written_count; i++) {
      unsigned cell = written[i];
      if (!reach[cell] || reach[cell] < reach_at_start[cell]) continue;
      has_spread |= !reach_at_start[cell];
      reach_at_start[cell] = reach[cell] + 1;
      *has_memory = true;
    }
    if (!*has_memory || pass == MOST_PASSES) return !has_spread;
  }
}

// Keeps the branches, what they need, and what is needed for the cells that `is_needed` names.
static void prune(const Slice* all, Slice* kept, bool* is_needed) {
  static bool is_live[CELLS], keeps[2 * MOST_OPERATIONS];
  for (bool has_grown = true; has_grown;) {
    memcpy(is_live, is_needed, CONSTANTS);
    for (unsigned at = all->length; at--;) {
      const Operation* op = &all->operations[at];
      keeps[at] = op->kind == EXPECT;
      for (int i = 0; i < 3; i++) keeps[at] |= is_live[op->out[i]], is_live[op->out[i]] = false;
      for (int i = 0; i < 4 && keeps[at]; i++) is_live[op->in[i]] = true;
    }
    has_grown = false;
    for (unsigned i = 0; i < round_.written_count; i++) {
      has_grown |= is_live[written[i]] && !is_needed[written[i]];
      is_needed[written[i]] |= is_live[written[i]];
    }
  }
  unsigned length = 0;
  for (unsigned at = 0; at < all->length; at++) {
    if (keeps[at]) kept->operations[length++] = all->operations[at];
  }
  kept->length = length;
}

static void make_slices(void) {
  static bool is_needed[CONSTANTS];
  for (unsigned value = 0; value < 256; value++) cells[CONSTANTS + value] = value;
  for (unsigned i = 0; i < round_.written_count; i++) {
    uint16_t cell = written[i], value = new_constant(value_of(cell));
    if (!reach_at_start[cell] || reach[cell]) continue;
    everything.operations[everything.length++] =
        (Operation){COPY, {value, value, value, value}, {cell, UNUSED, UNUSED}};
  }
  memset(is_needed, 0, sizeof is_needed);
  prune(&everything, &branches, is_needed);
  for (unsigned i = 0; i < round_.written_count; i++) is_needed[written[i]] = reach[written[i]];
  prune(&everything, &everything, is_needed);
}

// A round's length is in 1/256 of a cycle. Gives the number of the first one that ends the loop.
static uint64_t run_rounds(const Slice* slice, uint64_t first, uint64_t end, uint64_t length) {
  for (unsigned i = 0; i < round_.written_count; i++) cells[written[i]] = value_of(written[i]);
  const Operation* last = slice->operations + slice->length;
  for (uint64_t number = first; number < end && slice->length; number++) {
    round_start = avr->cycle + number * length / 256;
    for (const Operation* op = slice->operations; op < last; op++) {
      if (!evaluate(op)) return number;
    }
  }
  return end;
}

// A cell that is one byte of millis() plus or minus a constant, or the flags of such a sum.
typedef struct {
  enum { UNKNOWN, WHOLE, PART, SUM_FLAGS } kind;
  // The operations that began the number and, for flags, the one that it was made from.
  unsigned number, source, byte, made_at;
} Linear;

static bool is_deciding[MOST_LINEAR_OPERATIONS];

// Whether the branches depend only on upper bytes of such sums. Marks where those are made.
static bool are_branches_linear(void) {
  static Linear known[CONSTANTS + 1];
  if (branches.length > MOST_LINEAR_OPERATIONS) return false;
  for (unsigned i = 0; i < round_.written_count; i++) known[written[i]].kind = UNKNOWN;
  for (unsigned at = 0; at < branches.length; at++) {
    const Operation* op = &branches.operations[at];
    bool is_swapped = op->in[0] >= CONSTANTS;
    Linear a = known[earlier(op->in[is_swapped], CONSTANTS)], result = {0}, flags = {0};
    Linear carry = known[earlier(op->in[2], CONSTANTS)];
    uint32_t b = cells[op->in[!is_swapped]];
    is_deciding[at] = false;
    if (op->kind == CLOCK) {
      result = (Linear){WHOLE, at, 0, 0, at};
    } else if (op->in[!is_swapped] < CONSTANTS) {
      return false;
    } else if (op->kind == COPY) {
      result = a;
    } else if (op->kind == BYTE && a.kind == WHOLE) {
      result = (Linear){PART, a.number, 0, b, at};
    } else if ((op->kind == ADD || op->kind == SUBTRACT) && a.kind == PART) {
      const Operation* lower = &branches.operations[carry.made_at];
      bool goes_on = carry.kind == SUM_FLAGS && carry.source == a.number &&
                     carry.byte + 1 == a.byte && lower->kind == op->kind &&
                     (op->kind == ADD || (lower->in[0] >= CONSTANTS) == is_swapped);
      if (a.byte ? !goes_on : op->in[2] < CONSTANTS) return false;
      result = flags = (Linear){PART, a.byte ? carry.number : at, a.number, a.byte, at};
      flags.kind = SUM_FLAGS;
    } else if (op->kind == EXPECT && a.byte &&
               (a.kind == PART || (a.kind == SUM_FLAGS && b != Z))) {
      is_deciding[a.made_at] = true;
    } else {
      return false;
    }
    known[op->out[2]] = known[op->out[1]] = flags;
    known[op->out[0]] = result;
  }
  return true;
}

// False if that round ends the loop.
static bool take_deciding_bytes(uint64_t number, uint64_t length, uint32_t* bytes) {
  round_start = avr->cycle + number * length / 256;
  for (unsigned at = 0; at < branches.length; at++) {
    const Operation* op = &branches.operations[at];
    uint32_t operands = op->kind == BYTE ? 0 : cells[op->in[0]] << 16 | cells[op->in[1]] << 8;
    if (!evaluate(op)) return false;
    bytes[at] = is_deciding[at] ? operands | cells[op->out[0]] : 0;
  }
  return true;
}

// As run_rounds. An upper byte that is the same in two rounds less than a minute apart is so
// between.
static uint64_t stride_through_rounds(uint64_t end, uint64_t length) {
  uint32_t here[MOST_LINEAR_OPERATIONS], there[MOST_LINEAR_OPERATIONS];
  uint64_t number = 0, longest = 256ull * 60 * CPU_HZ / length, stride = 1;
  size_t size = branches.length * sizeof *here;
  if (!end || !take_deciding_bytes(0, length, here)) return 0;
  while (number + 1 < end) {
    stride = earlier(stride, end - 1 - number);
    bool goes_on = take_deciding_bytes(number + stride, length, there);
    if (stride == 1 && !goes_on) return number + 1;
    if (stride == 1 || (goes_on && !memcmp(here, there, size))) {
      memcpy(here, there, size);
      number += stride;
      if (2 * stride <= longest) stride *= 2;
    } else {
      stride /= 2;
    }
  }
  return end;
}

static void keep_results(void) {
  for (unsigned i = 0; i < round_.written_count; i++) {
    unsigned cell = written[i];
    if (!reach[cell]) continue;
    if (cell < CARRY) avr->data[cell] = cells[cell];
    if (cell == CARRY) avr->sreg[S_C] = cells[cell];
    for (int bit = S_Z; bit <= S_S && cell == FLAGS; bit++) avr->sreg[bit] = cells[cell] >> bit & 1;
  }
}

static uint64_t feeding_gap(void) {
  if (!round_.first_fed) return NEVER;
  uint64_t across = round_.first_fed - round_.started_at + avr->cycle - round_.last_fed;
  return across > round_.longest_unfed ? across : round_.longest_unfed;
}

// Where a round seems to have ended. False if it is none, or if the loop is nearly over.
static bool skip_rounds(void) {
  bool has_memory;
  if (!find_variables(&has_memory)) return false;
  make_slices();
  uint64_t busy = 256 * (avr->cycle - round_.started_at - round_.delayed - round_.ticked);
  if (clock_is_ticking()) busy = busy * TICK_CYCLES / (TICK_CYCLES - tick_cost);
  uint64_t length = 256 * round_.delayed + busy;
  // Between two ticks such rounds are all alike.
  if (!has_memory && length < 256 * TICK_CYCLES) length = 256 * TICK_CYCLES;
  uint64_t gap = feeding_gap(), horizon = clock_horizon(gap);
  if (!branches.length && !round_.uses_spi && horizon == NEVER) watch_endless_loop();
  uint64_t end = earlier(machine_limit(), horizon);
  uint64_t most = end > avr->cycle ? 256 * earlier(end - avr->cycle, 1ull << 48) / length : 0;
  clock = clock_now();
  uint64_t count = are_branches_linear() ? stride_through_rounds(most, length)
                                         : run_rounds(&branches, 0, most, length);
  if (count < most && count * length < 256 * TICK_CYCLES) {
    loops_work += count * branches.length / 4;
    return false;
  }
  uint64_t first = has_memory || count < MOST_PASSES ? 0 : count - MOST_PASSES;
  run_rounds(&everything, first, count, length);
  keep_results();
  clock_leap(avr->cycle + count * length / 256, gap);
  calls_repeat_kept();
  return true;
}

// Not in a short wait inside the round, such as that of analogRead().
bool loops_may_start(void) {
  return earlier(machine_limit(), clock_horizon(0)) >= avr->cycle + 2 * TICK_CYCLES;
}

static void start_round(void) {
  loops_work += avr->ramend / 16;
  while (round_.written_count) {
    unsigned cell = written[--round_.written_count];
    is_written[cell] = false;
    reach[cell] = reach_at_start[cell] = 0;
  }
  round_ = (typeof(round_)){.pc = avr->pc,
                            .stack = stack_pointer(),
                            .chain = calls_digest(),
                            .started_at = avr->cycle,
                            .depth = calls_depth()};
  memcpy(before, avr->data, avr->ramend + 1);
  before[CARRY] = value_of(CARRY);
  before[FLAGS] = value_of(FLAGS);
  round_start = avr->cycle;
  clock = clock_now();
}

static bool is_at_start_again(void) {
  return avr->pc == round_.pc && stack_pointer() == round_.stack && round_.steps &&
         calls_digest() == round_.chain;
}

Progress loops_record(bool is_in_delay) {
  loops_work += 4;
  if (round_.resume_stack && stack_pointer() < round_.resume_stack) return RECORDING;
  round_.resume_stack = 0;
  if (round_.ticked_from) {
    uint64_t cost = avr->cycle - round_.ticked_from;
    // In a division the recording resumes later.
    if (cost < 256) round_.ticked += tick_cost = cost;
    round_.ticked_from = 0;
  }
  if (!is_in_delay && clock_can_leap() && !spi_is_shifting()) {
    // A round is best begun in the function that holds the loop.
    if ((calls_depth() < round_.depth || round_.began_too_soon) && loops_may_start()) start_round();
    if (!round_.began_too_soon && is_at_start_again() && skip_rounds()) {
      first_window = 3 * round_.steps + LEAST_WINDOW;
      return SKIPPED;
    }
    // What was recorded may hold something that happens once, such as the work of a new second.
    if (round_.steps > window && calls_depth() == round_.depth && loops_may_start()) {
      window *= 4;
      start_round();
    }
  }
  round_.steps++;
  calls_keep(1, round_.steps + round_.delayed);
  if (avr->sreg[S_I]) round_.has_fresh_clock = false;
  if (!note_division()) note_instruction(word_at(avr->flash + avr->pc));
  bool is_too_long = round_.length > MOST_OPERATIONS - 32 || loops_work > MOST_WORK;
  return round_.has_failed || is_too_long ? FAILED : RECORDING;
}

bool loops_read_devices(void) { return round_.reads_devices; }

uint64_t loops_started_at(void) { return round_.started_at; }

void loops_start(void) {
  window = first_window;
  start_round();
}

void loops_attach(void) {
  enum { USUAL_TICK_COST = 90 };
  tick_cost = USUAL_TICK_COST;
  first_window = LEAST_WINDOW;
  chip_pin = pin_numbered(CHIP_SELECT);
  memset(io_writes, 0, sizeof io_writes);
  memset(is_counter, 0, sizeof is_counter);
  const uint16_t harmless[] = {EIMSK, SPCR, SPSR, SPDR, RAMPZ, EIND, ADCSRA, ADCSRB, ADMUX};
  for (unsigned i = 0; i < sizeof harmless / sizeof *harmless; i++)
    io_writes[harmless[i]] = WRITABLE;
  for (unsigned address = TIFR0; address <= TIFR5; address++) is_counter[address] = true;
  for (avr_ioport_t* port = NULL; (port = next_module("port", port));) {
    io_writes[port->r_port] = io_writes[port->r_ddr] = IF_UNCHANGED;
  }
  for (avr_timer_t* timer = NULL; (timer = next_module("timer", timer));) {
    is_counter[timer->r_tcnt] = is_counter[timer->r_tcnth] = true;
    io_writes[timer->wgm[0].reg] = IF_UNCHANGED;
    for (int i = 0; i < AVR_TIMER_COMP_COUNT; i++) {
      io_writes[timer->comp[i].r_ocr] = io_writes[timer->comp[i].r_ocrh] = IF_UNCHANGED;
    }
  }
}
