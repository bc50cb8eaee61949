// Arduino's clock: finds millis() and delay() by their machine code, and moves time on in one leap.
#include <avr_timer.h>
#include <avr_watchdog.h>
#include <string.h>

#include "core.h"

enum { MOST_TIMERS = 6, LONGEST_HANDLER = 160, HANDLER_LOADS = 9, TIMSK0 = 0x6E };
// Each tick adds a millisecond and 3/125 of one.
enum { FRACTION_STEP = 3, FRACTION_UNIT = 125, CYCLES_PER_MICROSECOND = CPU_HZ / 1000000 };
enum { LDS = 0x9000, STS = 0x9200, SUB = 0x1800, SBC = 0x0800, CP = 0x1400, CPC = 0x0400 };
enum { ADD = 0x0C00, ADC = 0x1C00, LDI = 0xE000, CPI = 0x3000, SBCI = 0x4000, MOVW = 0x0100 };
enum { RET = 0x9508, RETI = 0x9518, BRCS = 0xF000, BREQ = 0xF001, BRNE = 0xF401, ZERO = 1 };

// Where the counters lie in RAM, or 0 if the tick's handler is not Arduino's.
uint16_t clock_millis_address, clock_ticks_address;
// What the counters start from, in place of 0. They are cleared once they are used.
uint32_t clock_first_millis, clock_first_ticks;

static uint16_t fraction_address;
static avr_timer_t *timers[MOST_TIMERS], *ticker;
static avr_watchdog_t* watchdog;

static uint16_t code_at(avr_flashaddr_t at) { return word_at(avr->flash + (at & avr->flashend)); }

static uint32_t long_at(uint16_t at) {
  return word_at(avr->data + at) | (uint32_t)word_at(avr->data + at + 2) << 16;
}

static void set_long(uint16_t at, uint32_t value) {
  for (int i = 0; i < 4; i++) avr->data[at + i] = value >> 8 * i;
}

static bool is_long_jump(uint16_t opcode) { return (opcode & 0xFE0C) == 0x940C; }

static bool is_call(uint16_t opcode) {
  return (opcode & 0xFE0E) == 0x940E || (opcode & 0xF000) == 0xD000;
}

static avr_flashaddr_t target_of(avr_flashaddr_t at) {
  uint16_t opcode = code_at(at);
  if (is_long_jump(opcode)) return 2 * ((opcode & 1) << 16 | code_at(at + 2));
  if ((opcode & 0xF800) == 0xF000) return at + 2 + 2 * ((int8_t)(opcode >> 2 & 0xFE) / 2);
  return at + 2 + ((int16_t)(opcode << 4) >> 3);
}

static bool are_consecutive(const uint16_t* four) {
  return four[1] == four[0] + 1 && four[2] == four[0] + 2 && four[3] == four[0] + 3;
}

// The handler loads and stores the milliseconds, their fraction and the ticks, and nothing else.
void clock_find(void) {
  uint16_t loads[LONGEST_HANDLER];
  unsigned load_count = 0, store_count = 0;
  bool has_fraction = false;
  avr_flashaddr_t at = target_of(ticker->overflow.vector * avr->vector_size);
  clock_millis_address = clock_ticks_address = 0;
  for (avr_flashaddr_t end = at + LONGEST_HANDLER; code_at(at) != RETI; at += 2) {
    uint16_t opcode = code_at(at);
    if (at >= end || is_call(opcode) || (opcode & 0xFEEF) == 0x9409) return;
    has_fraction |= (opcode & 0xFF0F) == (CPI | 0x070D);
    if ((opcode & 0xFE0F) == LDS) loads[load_count++] = code_at(at += 2);
    if ((opcode & 0xFE0F) == STS) store_count++, at += 2;
  }
  if (load_count != HANDLER_LOADS || store_count != HANDLER_LOADS || !has_fraction) return;
  if (!are_consecutive(loads) || !are_consecutive(loads + 5)) return;
  if (loads[3] > avr->ramend || loads[8] > avr->ramend) return;
  clock_millis_address = loads[0];
  fraction_address = loads[4];
  clock_ticks_address = loads[5];
}

static unsigned first_register(uint16_t opcode) { return opcode >> 4 & 31; }

static unsigned second_register(uint16_t opcode) { return (opcode & 15) | (opcode >> 5 & 16); }

// These move `at` on, and say whether that instruction stood there.
static bool takes(avr_flashaddr_t* at, uint16_t operation, unsigned first, unsigned second) {
  *at += 2;
  return code_at(*at - 2) == (operation | first << 4 | (second & 15) | (second & 16) << 5);
}

static bool takes_constant(avr_flashaddr_t* at, uint16_t operation, uint8_t value) {
  *at += 2;
  return (code_at(*at - 2) & 0xFF0F) == (operation | (value & 15) | (value & 0xF0) << 4);
}

static bool takes_zeros(avr_flashaddr_t* at, uint16_t operation, unsigned first, unsigned count) {
  while (count--) {
    if (!takes(at, operation, first++, ZERO)) return false;
  }
  return true;
}

static bool takes_loaded(avr_flashaddr_t* at, uint16_t operation, unsigned first, uint8_t value) {
  unsigned holder = 16 | first_register(code_at(*at));
  return takes_constant(at, LDI, value) && takes(at, operation, first, holder);
}

// Whether that branch leads to the call of micros() before `end`, past no more than an empty
// yield().
static bool takes_way_back(avr_flashaddr_t* at, uint16_t branch, avr_flashaddr_t end) {
  *at += 2;
  if ((code_at(*at - 2) & 0xFC07) != branch) return false;
  for (avr_flashaddr_t next = target_of(*at - 2); next < end;) {
    uint16_t opcode = code_at(next);
    avr_flashaddr_t here = next;
    next += is_long_jump(opcode) ? 4 : 2;
    if (next == end) return is_call(opcode);
    bool is_test = (opcode & 0xEC00) == CPC || (opcode & 0xFC07) == BREQ;
    if (!is_test && !(is_call(opcode) && code_at(target_of(here)) == RET)) return false;
  }
  return false;
}

// `while (ms > 0 && micros() - start >= 1000) ms--, start += 1000;`, from the return of micros().
Delay clock_find_delay(avr_flashaddr_t site) {
  avr_flashaddr_t at = site;
  unsigned now = 22;
  if (code_at(at) == (MOVW | 0xDC) && code_at(at + 2) == (MOVW | 0xCB)) at += 4, now = 24;
  unsigned start = second_register(code_at(at));
  bool matches = takes(&at, SUB, now, start);
  for (int i = 1; i < 4; i++) matches = matches && takes(&at, SBC, now + i, start + i);
  matches = matches && takes_constant(&at, CPI, 0xE8) && takes_constant(&at, SBCI, 3) &&
            takes_zeros(&at, CPC, now + 2, 2) && takes_way_back(&at, BRCS, site);
  unsigned left = first_register(code_at(at + 2));
  matches = matches && takes_loaded(&at, SUB, left, 1) && takes_zeros(&at, SBC, left + 1, 3) &&
            takes_loaded(&at, ADD, start, 0xE8) && takes_loaded(&at, ADC, start + 1, 3) &&
            takes_zeros(&at, ADC, start + 2, 2) && takes(&at, CP, left, ZERO) &&
            takes_zeros(&at, CPC, left + 1, 3) && takes_way_back(&at, BRNE, site);
  return matches ? (Delay){start, left} : (Delay){0, 0};
}

bool clock_is_ticking(void) {
  return clock_millis_address && ticker->tov_cycles == TICK_CYCLES && ticker->cs_div_value == 64 &&
         avr_regbit_get(avr, ticker->overflow.enable);
}

bool clock_is_tick(avr_flashaddr_t vector_address) {
  return vector_address == ticker->overflow.vector * avr->vector_size && clock_is_ticking();
}

bool clock_holds_counter(uint16_t address) {
  return clock_millis_address && ((uint16_t)(address - clock_millis_address) < 4 ||
                                  (uint16_t)(address - clock_ticks_address) < 4);
}

Clock clock_now(void) {
  return (Clock){ticker->tov_base, long_at(clock_millis_address), long_at(clock_ticks_address),
                 avr->data[fraction_address]};
}

Clock clock_at(Clock clock, uint64_t cycle) {
  uint64_t ticks = (cycle - clock.ticked_at) / TICK_CYCLES;
  uint64_t fraction = clock.fraction + FRACTION_STEP * ticks;
  return (Clock){clock.ticked_at + ticks * TICK_CYCLES,
                 clock.millis + ticks + fraction / FRACTION_UNIT, clock.ticks + ticks,
                 fraction % FRACTION_UNIT};
}

// One of the processor's timers that only counts, or whose only interrupt is the tick.
static avr_timer_t* quiet_timer(const void* owner) {
  for (int i = 0; i < MOST_TIMERS && timers[i]; i++) {
    avr_timer_t* timer = timers[i];
    if (timer != owner) continue;
    bool is_loud = avr_regbit_get(avr, timer->overflow.enable);
    if (timer == ticker && clock_is_ticking()) is_loud = false;
    for (int j = 0; j < AVR_TIMER_COMP_COUNT; j++) {
      is_loud |= avr_regbit_get(avr, timer->comp[j].interrupt.enable);
    }
    is_loud |= timer->ext_clock_flags & (AVR_TIMER_EXTCLK_FLAG_TN | AVR_TIMER_EXTCLK_FLAG_AS2);
    return is_loud || !timer->tov_cycles ? NULL : timer;
  }
  return NULL;
}

static bool is_fed(const void* owner, uint64_t feeding_gap) {
  return owner == watchdog && feeding_gap < watchdog->cycle_count;
}

bool clock_can_leap(void) {
  return avr->sreg[S_I] && !avr->interrupt_state && !avr_has_pending_interrupts(avr);
}

uint64_t clock_horizon(uint64_t feeding_gap) {
  for (avr_cycle_timer_slot_t* slot = avr->cycle_timers.timer; slot; slot = slot->next) {
    if (!quiet_timer(slot->param) && !is_fed(slot->param, feeding_gap)) return slot->when;
  }
  return UINT64_MAX;
}

void clock_leap(uint64_t end, uint64_t feeding_gap) {
  avr_cycle_timer_slot_t slots[MAX_CYCLE_TIMERS];
  unsigned count = 0;
  uint64_t start = avr->cycle;
  if (end <= start) return;
  for (avr_cycle_timer_slot_t* slot = avr->cycle_timers.timer; slot; slot = slot->next) {
    slots[count++] = *slot;
  }
  if (clock_is_ticking()) {
    Clock then = clock_at(clock_now(), end);
    set_long(clock_millis_address, then.millis);
    set_long(clock_ticks_address, then.ticks);
    avr->data[fraction_address] = then.fraction;
  }
  idle_pass(end);
  for (avr_cycle_timer_slot_t* slot = slots; slot < slots + count; slot++) {
    avr_timer_t* timer = quiet_timer(slot->param);
    if (timer && slot->when <= end) {
      uint64_t passed = ((end - slot->when) / timer->tov_cycles + 1) * timer->tov_cycles;
      if (slot->when == timer->tov_base + timer->tov_cycles) {
        timer->tov_base += passed;
        if (!avr_regbit_get(avr, timer->overflow.enable)) {
          avr_regbit_set(avr, timer->overflow.raised);
        }
      }
      avr_cycle_timer_register(avr, slot->when + passed - end, slot->timer, slot->param);
    } else if (is_fed(slot->param, feeding_gap)) {
      avr_cycle_timer_register(avr, slot->when - start, slot->timer, slot->param);
    }
  }
}

static uint32_t micros_now(void) {
  Clock now = clock_now();
  return now.ticks * (TICK_CYCLES / CYCLES_PER_MICROSECOND) +
         (avr->cycle - now.ticked_at) / 64 * (64 / CYCLES_PER_MICROSECOND);
}

bool clock_is_in_delay(Delay delay) {
  enum { FRESH_MICROSECONDS = 500 };
  return clock_is_ticking() && clock_can_leap() && long_at(delay.left) &&
         micros_now() - long_at(DELAY_NOW) < FRESH_MICROSECONDS;
}

// As if the loop had run until then. Its last millisecond is left for it to count.
bool clock_pass_delay(Delay delay, uint64_t limit) {
  uint32_t start = long_at(delay.start), left = long_at(delay.left);
  uint64_t waited = (uint32_t)(micros_now() - start), whole = 1000 * (uint64_t)left;
  uint64_t from = avr->cycle - (avr->cycle - ticker->tov_base) % 64;
  if (waited < whole) {
    uint64_t end = from + ((whole - waited) * CYCLES_PER_MICROSECOND + 63) / 64 * 64;
    clock_leap(earlier(end, earlier(limit, clock_horizon(NEVER))), NEVER);
    waited += (avr->cycle - from) / 64 * (64 / CYCLES_PER_MICROSECOND);
  }
  uint32_t counted = earlier(waited / 1000, left - 1);
  set_long(delay.left, left - counted);
  set_long(delay.start, start + 1000 * counted);
  set_long(DELAY_NOW, micros_now());
  return waited >= whole;
}

// Arduino's init() enables the tick, after the start-up code has cleared the counters.
static void write_mask(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* unused) {
  (void)unused;
  cpu->data[address] = value;
  if (!clock_millis_address || !avr_regbit_get(cpu, ticker->overflow.enable)) return;
  set_long(clock_millis_address, long_at(clock_millis_address) + clock_first_millis);
  set_long(clock_ticks_address, long_at(clock_ticks_address) + clock_first_ticks);
  clock_first_millis = clock_first_ticks = 0;
}

void clock_attach(void) {
  memset(timers, 0, sizeof timers);
  unsigned count = 0;
  for (avr_timer_t* timer = NULL; (timer = next_module("timer", timer));) {
    timers[count++] = timer;
    if (timer->name == '0') ticker = timer;
  }
  watchdog = next_module("watchdog", NULL);
  clock_first_millis = clock_first_ticks = 0;
  hook_write(TIMSK0, write_mask);
}
