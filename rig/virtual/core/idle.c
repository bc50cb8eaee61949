// Skips the time in which firmware only waits: in a loop that changes nothing, or in delay().
#include <avr_timer.h>
#include <string.h>

#include "core.h"

enum { LARGEST_RAM = 0x2200, FIRST_WINDOW = 64, LAST_WINDOW = 8192, NO_PC = 1 };
// Less than the shortest watchdog period, for the loop may be feeding the watchdog.
enum { LONGEST_SKIP = CPU_HZ / 1000 };
// Readings of micros() this close together leave no time for any work between them.
enum { SPIN_CYCLES = 128, SPIN_READINGS = 3, SPIN_STRIDE = 1024 };
// A loop this short that polls a flag has no time to change any memory.
enum { POLL_CYCLES = 6, TIFR1 = 0x36 };
// A shorter wait than this is cheaper to run than to skip.
enum { LEAST_SPI_WAIT = 24, SPI_POLL_CYCLES = 4, SBRS_7 = 0xFE07, RJMP_BACK_TWO = 0xCFFD };

// No skip goes past this cycle.
uint64_t idle_skip_limit;

static struct {
  avr_flashaddr_t pc;
  uint8_t sreg[8], data[LARGEST_RAM];
  unsigned window;
  uint64_t seen_at, renew_at;
} snapshot;
static struct {
  avr_flashaddr_t pc;
  uint8_t flags, registers[32];
  uint64_t cycle;
} last_poll;
static avr_io_read_t read_counter;
static uint64_t counter_read_at;
static unsigned close_readings;

static void skip(uint64_t cycles) {
  uint64_t end = earlier(avr->cycle + cycles, earlier(idle_skip_limit, next_timer()));
  if (end > avr->cycle) avr->cycle = end;
  // A timer may be due now, in the middle of a block.
  avr->run_cycle_count = 1;
}

void idle_forget(void) {
  snapshot.pc = NO_PC;
  snapshot.window = FIRST_WINDOW;
  snapshot.renew_at = avr->cycle + FIRST_WINDOW;
}

static bool is_as_in_snapshot(void) {
  return !memcmp(snapshot.data, avr->data, avr->ramend + 1) &&
         !memcmp(snapshot.sreg, avr->sreg, sizeof snapshot.sreg);
}

// Brent's cycle detection. A state that has come back will keep doing so until a timer fires.
void idle_follow_block(void) {
  if (avr->pc != snapshot.pc && avr->cycle < snapshot.renew_at) return;
  if (!avr->sreg[S_I] || avr->interrupt_state || spi_is_shifting()) return;
  if (avr->pc == snapshot.pc && is_as_in_snapshot()) {
    // The same loop is likely to go on after the timer, and is given the time for one more round.
    snapshot.window = earlier(avr->cycle - snapshot.seen_at + FIRST_WINDOW, LAST_WINDOW);
    skip(LONGEST_SKIP);
  } else if (avr->cycle >= snapshot.renew_at) {
    snapshot.pc = avr->pc;
    memcpy(snapshot.sreg, avr->sreg, sizeof snapshot.sreg);
    memcpy(snapshot.data, avr->data, avr->ramend + 1);
    if (snapshot.window < LAST_WINDOW) snapshot.window *= 2;
  } else {
    return;
  }
  snapshot.seen_at = avr->cycle;
  snapshot.renew_at = avr->cycle + snapshot.window;
}

// Optiboot spends its 1.4 s in two such loops. A flag changes only when a timer fires.
uint8_t idle_follow_poll(uint8_t flags) {
  if (avr->pc == last_poll.pc && flags == last_poll.flags &&
      avr->cycle - last_poll.cycle <= POLL_CYCLES && !avr->interrupt_state &&
      !memcmp(last_poll.registers, avr->data, sizeof last_poll.registers)) {
    skip(LONGEST_SKIP);
    last_poll.pc = NO_PC;
    return flags;
  }
  last_poll.pc = avr->pc;
  last_poll.cycle = avr->cycle;
  last_poll.flags = flags;
  memcpy(last_poll.registers, avr->data, sizeof last_poll.registers);
  return flags;
}

// `while (!(SPSR & _BV(SPIF)));` is in, sbrs, rjmp. Whole rounds are skipped, so no time changes.
void idle_follow_spi_poll(uint64_t done_at) {
  if (done_at < avr->cycle + LEAST_SPI_WAIT || avr->interrupt_state || debugging) return;
  const uint8_t* code = avr->flash + avr->pc;
  uint16_t register_bits = word_at(code) & 0x01F0;
  if (word_at(code + 2) != (SBRS_7 | register_bits) || word_at(code + 4) != RJMP_BACK_TWO) return;
  uint64_t end = earlier(done_at, earlier(idle_skip_limit, next_timer()));
  if (end > avr->cycle) skip((end - avr->cycle - 1) / SPI_POLL_CYCLES * SPI_POLL_CYCLES);
}

static uint8_t read_timer_flags(avr_t* cpu, avr_io_addr_t address, void* unused) {
  (void)unused;
  return idle_follow_poll(cpu->data[address]);
}

// The skip comes before the reading, or micros() would pair an old count with a new overflow.
static uint8_t read_timer(avr_t* cpu, avr_io_addr_t address, void* timer) {
  bool is_micros = ((avr_timer_t*)timer)->name == '0' && !cpu->sreg[S_I];
  close_readings = is_micros && cpu->cycle - counter_read_at < SPIN_CYCLES ? close_readings + 1 : 0;
  if (machine_is_watched && close_readings >= SPIN_READINGS) skip(SPIN_STRIDE);
  counter_read_at = cpu->cycle;
  idle_forget();
  return read_counter(cpu, address, timer);
}

void idle_attach(void) {
  counter_read_at = close_readings = 0;
  last_poll.pc = NO_PC;
  hook_read(TIFR1, read_timer_flags);
  for (avr_timer_t* timer = NULL; (timer = next_module("timer", timer));) {
    read_counter = avr->io[AVR_DATA_TO_IO(timer->r_tcnt)].r.c;
    hook_read(timer->r_tcnt, read_timer);
  }
}
