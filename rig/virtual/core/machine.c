// The CPU: simavr's, with a run loop of our own and a profile.
#include <avr_timer.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"

enum { MCUSR = 0x54, POWER_ON_FLAG = 1, EXTERNAL_FLAG = 2, LONGEST_RUN = 2000 };
enum { ADDRESS_SPACE = 1 << 16, UNINITIALISED = 0xA7 };

Hooks hooks;
avr_t* avr;
bool machine_frozen;
// Whether each jump is followed, to see restarts, wild jumps and waiting.
bool machine_is_watched;
// Cycles by word address, and those asleep, while `profiling`.
bool profiling;
uint64_t profile_cycles[FLASH_WORDS];
uint64_t profile_asleep;

// A run ends this long after the first sign of activity, which makes it `machine_due`.
uint64_t machine_linger, machine_due = NEVER;

static uint64_t run_until;
static bool stopping;
static bool reset_requested;

void* next_module(const char* kind, void* previous) {
  avr_io_t* io = previous ? ((avr_io_t*)previous)->next : avr->io_port;
  while (io && strcmp(io->kind, kind) != 0) io = io->next;
  return io;
}

static void discard_log(avr_t* cpu, const int level, const char* format, va_list arguments) {
  (void)cpu, (void)level, (void)format, (void)arguments;
}

static void reset_peripherals(void) {
  watch_reset();
  idle_reset();
  resources_reset();
  blocks_reset();
  calls_reset();
  pins_reset();
  uart_reset();
  spi_reset();
}

void machine_reset(bool power_on) {
  avr_reset(avr);
  avr->data[MCUSR] = power_on ? POWER_ON_FLAG : EXTERNAL_FLAG;
  if (power_on) memset(avr->data + avr->ioend + 1, UNINITIALISED, avr->ramend - avr->ioend);
  reset_peripherals();
}

// Arduino leaves its spare timers in 8-bit phase-correct PWM. simavr lacks that mode and overflows
// on every tick, which costs more than all else in a sleeping board. Up and down is 510 ticks.
static void add_phase_correct_mode(void) {
  for (avr_timer_t* timer = NULL; (timer = next_module("timer", timer));) {
    timer->wgm_op[1] = (avr_timer_wgm_t)AVR_TIMER_WGM_FASTPWM9();
  }
}

// A new processor at cycle 0, in place of any other. Returns its flash memory.
uint8_t* machine_create(const char* processor, uint32_t bootloader_start) {
  avr_global_logger_set(discard_log);
  if (avr) avr_terminate(avr);
  free(avr);
  avr = avr_make_mcu_by_name(processor);
  avr_init(avr);
  avr->frequency = CPU_HZ;
  avr->reset_pc = bootloader_start;
  // simavr carries out a wild access before it reports it.
  avr->data = realloc(avr->data, ADDRESS_SPACE);
  memset(avr->data + avr->ramend + 1, UNINITIALISED, ADDRESS_SPACE - avr->ramend - 1);
  reset_requested = false;
  add_phase_correct_mode();
  watch_attach();
  idle_attach();
  pins_attach();
  uart_attach();
  spi_attach();
  clock_attach();
  loops_attach();
  writes_forget();
  return avr->flash;
}

void machine_skip_bootloader(void) { avr->pc = avr->data[MCUSR] = 0; }

unsigned machine_flash_size(void) { return avr->flashend + 1; }

unsigned machine_ram_end(void) { return avr->ramend; }

uint64_t machine_cycles(void) { return avr->cycle; }

unsigned machine_program_counter(void) { return avr->pc; }

void machine_stop(void) {
  stopping = true;
  avr->run_cycle_count = 1;
}

uint64_t machine_limit(void) { return stopping ? 0 : earlier(run_until, machine_due); }

void machine_note_activity(void) {
  if (machine_linger) machine_due = earlier(machine_due, avr->cycle + machine_linger);
}

// For use in the middle of an instruction, where a reset cannot be done.
void machine_request_reset(void) {
  reset_requested = true;
  avr->run_cycle_count = 1;
}

// Returns the address of the last one.
static avr_flashaddr_t run_instructions(uint64_t most_cycles) {
  avr->run_cycle_count = most_cycles;
  avr_flashaddr_t next = avr_run_one(avr), last = avr->pc;
  if (avr->state == cpu_Crashed) watch_bad_access(last);
  avr->pc = next;
  return last;
}

static uint64_t cycles_left(uint64_t until) {
  uint64_t end = earlier(until, next_timer());
  return end > avr->cycle ? end - avr->cycle : 0;
}

static void run_blocks(uint64_t until) {
  uint64_t left = cycles_left(until);
  do {
    if (debugging && debug_stops()) return;
    if (idle_is_recording) {
      idle_record();
      if (!idle_is_recording) return;
    }
    bool is_stepwise = profiling || debugging || idle_is_recording;
    avr_flashaddr_t first = avr->pc;
    if (machine_is_watched && starts_with_store(first)) writes_follow_store();
    uint64_t start = avr->cycle;
    avr_flashaddr_t last = run_instructions(earlier(block_cycles(first), is_stepwise ? 1 : left));
    if (counting) count_block(first, last, avr->pc);
    if (machine_is_watched) watch_jump(last);
    bool goes_on = !stopping && !reset_requested && avr->state == cpu_Running;
    if (machine_is_watched && goes_on && is_jump(last)) {
      resources_follow_jump();
      idle_follow_jump();
    }
    if (profiling) profile_cycles[first / 2 % FLASH_WORDS] += avr->cycle - start;
    if (!goes_on) return;
  } while (!avr->interrupt_state && (left = cycles_left(until)));
}

// run_blocks, for when they are only counted: its other checks would slow coverage by a tenth.
static void count_blocks(uint64_t until) {
  uint64_t left = cycles_left(until);
  do {
    avr_flashaddr_t first = avr->pc;
    avr_flashaddr_t last = run_instructions(earlier(block_cycles(first), left));
    count_block(first, last, avr->pc);
  } while (!stopping && !reset_requested && avr->state == cpu_Running && !avr->interrupt_state &&
           (left = cycles_left(until)));
}

static void execute(uint64_t until) {
  bool is_followed = machine_is_watched || profiling || debugging;
  // When a timer is set, simavr renews its budget up to this limit.
  avr->run_cycle_limit = is_followed || counting ? 1 : LONGEST_RUN;
  if (is_followed) {
    run_blocks(until);
  } else if (counting) {
    count_blocks(until);
  } else {
    run_instructions(earlier(cycles_left(until), LONGEST_RUN));
  }
}

static void sleep_for(uint64_t cycles) {
  avr->cycle += cycles;
  if (profiling) profile_asleep += cycles;
}

static void enter_interrupts(void) {
  if (avr->sreg[S_I]) uart_raise_interrupts();
  if (!avr->interrupt_state) return;
  avr_flashaddr_t pc = avr->pc;
  uint8_t watchdog = avr->data[WDTCSR];
  is_entering_interrupt = true;
  avr_service_interrupts(avr);
  is_entering_interrupt = false;
  // simavr turns the watchdog's interrupt off on entry. A chip does so only if a reset is to
  // follow.
  if (!(watchdog & WATCHDOG_RESETS)) avr->data[WDTCSR] |= watchdog & WATCHDOG_INTERRUPTS;
  if (avr->pc == pc) return;
  // simavr enters an interrupt for free.
  avr->cycle += 2 + avr->address_size;
  idle_follow_interrupt();
}

// Runs until that cycle, or until a hook calls machine_stop.
void machine_run(uint64_t until) {
  stopping = false;
  run_until = until;
  idle_resume();
  while (avr->cycle < (until = machine_limit())) {
    if (machine_is_watched) watch_halt();
    if (machine_frozen || (avr->state != cpu_Running && avr->state != cpu_Sleeping)) {
      avr->cycle = until;
      break;
    }
    if (avr->state == cpu_Running) execute(until);
    calls_sample();
    uint64_t to_next_timer = avr_cycle_timer_process(avr);
    if (reset_requested) {
      reset_requested = false;
      machine_reset(false);
    } else if (avr->run != avr_callback_run_raw) {
      watch_watchdog();
      avr->run(avr);  // The watchdog has left its reset here.
      reset_peripherals();
    } else if (!debugging || !stopping) {
      enter_interrupts();
      if (avr->state == cpu_Sleeping && avr->cycle < until && !stopping) {
        sleep_for(earlier(to_next_timer, until - avr->cycle));
      }
    }
  }
}
