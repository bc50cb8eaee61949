// Skips the time in which firmware only waits. delay() and most loops are passed in one leap, by
// clock.c and loops.c. What they cannot follow is skipped from one timer to the next.
#include <avr_timer.h>
#include <string.h>

#include "core.h"

enum { FIRST_WINDOW = 64, LAST_WINDOW = 8192, NO_PC = 1 };
// Less than the shortest watchdog period, for the loop may be feeding the watchdog.
enum { LONGEST_SKIP = CPU_HZ / 1000 };
// Readings of micros() this close together leave no time for any work between them.
enum { SPIN_CYCLES = 128, SPIN_READINGS = 3, SPIN_STRIDE = 1024 };
// A loop this short that polls a flag has no time to change any memory.
enum { POLL_CYCLES = 6, TIFR1 = 0x36 };
// A shorter wait than this is cheaper to run than to skip.
enum { LEAST_SPI_WAIT = 24, SPI_POLL_CYCLES = 4, SBRS_7 = 0xFE07, RJMP_BACK_TWO = 0xCFFD };
// Cycles that are run between two recordings, unless board time passes much faster.
enum { LEAST_PATIENCE = 61, LONGEST_PATIENCE = CPU_HZ / 2, MOST_FAILURES = 4 };

// Off, every instruction of a sketch is run.
bool idle_skips = true;
bool idle_is_recording;
// Cycles, since power-on.
uint64_t idle_skipped;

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

static bool is_in_delay;
static struct {
  uint64_t after_running, at_latest;
  unsigned failures;
} next_try;

void idle_pass(uint64_t end) {
  if (end > avr->cycle) idle_skipped += end - avr->cycle, avr->cycle = end;
  // A timer may be due now, in the middle of a block.
  avr->run_cycle_count = 1;
}

static void skip(uint64_t cycles) {
  idle_pass(earlier(avr->cycle + cycles, earlier(machine_limit(), next_timer())));
}

static void forget_snapshot(void) {
  snapshot.pc = NO_PC;
  snapshot.window = FIRST_WINDOW;
  snapshot.renew_at = avr->cycle + FIRST_WINDOW;
}

static void try_after(uint64_t cycles) {
  next_try.after_running = avr->cycle - idle_skipped + cycles;
  next_try.at_latest = avr->cycle + LONGEST_PATIENCE;
}

// The more a recording has cost in vain, the longer the program runs before the next.
static void end_recording(bool has_skipped) {
  if (!idle_is_recording) return;
  idle_is_recording = false;
  next_try.failures = has_skipped ? 0 : earlier(next_try.failures + 1, MOST_FAILURES);
  try_after(LEAST_PATIENCE + (has_skipped ? 0 : loops_work << next_try.failures));
  forget_snapshot();
}

void idle_start_over(void) {
  end_recording(false);
  forget_snapshot();
}

void idle_forget(void) {
  idle_start_over();
  machine_note_activity();
}

// Python may have changed what the devices answer.
void idle_resume(void) {
  if (loops_read_devices() || !machine_is_watched) end_recording(false);
  forget_snapshot();
}

void idle_follow_interrupt(void) {
  if (idle_is_recording) clock_is_tick(avr->pc) ? loops_note_tick() : end_recording(false);
  forget_snapshot();
}

void idle_record(void) {
  Progress progress = loops_record(is_in_delay);
  if (progress != RECORDING) end_recording(progress == SKIPPED);
}

static bool pass_delay(void) {
  Delay delay = clock_find_delay(avr->pc);
  if (!clock_is_in_delay(delay)) return is_in_delay = false;
  uint64_t start = avr->cycle;
  is_in_delay = !clock_pass_delay(delay, machine_limit());
  calls_repeat_present();
  if (idle_is_recording) loops_note_delay(delay, avr->cycle - start);
  return true;
}

static void try_recording(void) {
  if (is_in_delay || !clock_can_leap() || spi_is_shifting()) return;
  if (!loops_may_start()) return try_after(LEAST_PATIENCE);
  loops_work = 0;
  loops_start();
  idle_is_recording = true;
}

static bool is_as_in_snapshot(void) {
  return !memcmp(snapshot.data, avr->data, avr->ramend + 1) &&
         !memcmp(snapshot.sreg, avr->sreg, sizeof snapshot.sreg);
}

// Brent's cycle detection. A state that has come back will keep doing so until a timer fires.
static void follow_repeats(void) {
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

void idle_follow_jump(void) {
  if (!idle_skips || avr->pc >= avr->reset_pc) return;
  if (!profiling && !debugging) {
    if (is_delay(avr->pc) && pass_delay()) return;
    bool is_due =
        avr->cycle - idle_skipped >= next_try.after_running || avr->cycle >= next_try.at_latest;
    if (is_due && !idle_is_recording) try_recording();
  }
  if (idle_is_recording) return;
  if (!avr->sreg[S_I] && word_at(avr->flash + avr->pc) == JUMP_TO_ITSELF) skip(LONGEST_SKIP);
  follow_repeats();
}

// Optiboot spends its 1.4 s in two such loops. A flag changes only when a timer fires.
uint8_t idle_follow_poll(uint8_t flags) {
  if (idle_skips && !idle_is_recording && avr->pc == last_poll.pc && flags == last_poll.flags &&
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
  uint64_t end = earlier(done_at, earlier(machine_limit(), next_timer()));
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
  bool may_skip = machine_is_watched && idle_skips && !idle_is_recording;
  if (may_skip && close_readings >= SPIN_READINGS) skip(SPIN_STRIDE);
  counter_read_at = cpu->cycle;
  forget_snapshot();
  return read_counter(cpu, address, timer);
}

void idle_reset(void) {
  idle_is_recording = is_in_delay = false;
  next_try = (typeof(next_try)){0};
}

void idle_attach(void) {
  counter_read_at = close_readings = idle_skipped = 0;
  last_poll.pc = NO_PC;
  hook_read(TIFR1, read_timer_flags);
  for (avr_timer_t* timer = NULL; (timer = next_module("timer", timer));) {
    read_counter = avr->io[AVR_DATA_TO_IO(timer->r_tcnt)].r.c;
    hook_read(timer->r_tcnt, read_timer);
  }
}
