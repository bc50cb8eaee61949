// The CPU: simavr's, with a run loop of our own, a watch on the stack and a profile.
#include <avr_timer.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"

enum { MCUSR = 0x54, POWER_ON_FLAG = 1, EXTERNAL_FLAG = 2, LONGEST_RUN = 2000 };

Hooks hooks;
avr_t* avr;
bool machine_frozen;
uint16_t stack_floor;
uint16_t stack_lowest;
// Cycles by word address, and those asleep, while `profiling`.
bool profiling;
uint64_t profile_cycles[1 << 17];
uint64_t profile_asleep;

static bool stopping;
static bool reset_requested;
static bool stack_pointer_half_written;

void violation(const char* format, ...) {
  char text[200];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  hooks.violation(text);
}

// The pointer is wrong between the writes of its two bytes, so only the second one counts.
static void write_stack_pointer(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* unused) {
  (void)unused;
  cpu->data[address] = value;
  stack_pointer_half_written = !stack_pointer_half_written;
  uint16_t pointer = cpu->data[R_SPL] | cpu->data[R_SPH] << 8;
  if (stack_pointer_half_written || pointer >= stack_lowest || cpu->pc >= cpu->reset_pc) return;
  if (pointer + 1 < stack_floor && stack_lowest + 1 >= stack_floor) {
    violation("stack overflow: the stack has grown into the static data, at PC 0x%X", cpu->pc);
  }
  stack_lowest = pointer;
}

static void discard_log(avr_t* cpu, const int level, const char* format, va_list arguments) {
  (void)cpu, (void)level, (void)format, (void)arguments;
}

static void reset_peripherals(void) {
  stack_pointer_half_written = false;
  stack_lowest = avr->ramend;
  uart_reset();
  spi_reset();
}

void machine_reset(bool power_on) {
  avr_reset(avr);
  avr->data[MCUSR] = power_on ? POWER_ON_FLAG : EXTERNAL_FLAG;
  if (power_on) memset(avr->data + avr->ioend + 1, 0xA7, avr->ramend - avr->ioend);
  reset_peripherals();
}

// Arduino leaves its spare timers in 8-bit phase-correct PWM. simavr lacks that mode and overflows
// on every tick, which costs more than all else in a sleeping board. Up and down is 510 ticks.
static void add_phase_correct_mode(void) {
  for (avr_io_t* io = avr->io_port; io; io = io->next) {
    if (strcmp(io->kind, "timer") != 0) continue;
    ((avr_timer_t*)io)->wgm_op[1] = (avr_timer_wgm_t)AVR_TIMER_WGM_FASTPWM9();
  }
}

// Returns the flash memory, or NULL if simavr does not know the processor.
uint8_t* machine_create(const char* processor, uint32_t bootloader_start) {
  avr_global_logger_set(discard_log);
  avr = avr_make_mcu_by_name(processor);
  if (!avr) return NULL;
  avr_init(avr);
  avr->frequency = CPU_HZ;
  avr->reset_pc = bootloader_start;
  // simavr carries out a wild write before it reports it.
  avr->data = realloc(avr->data, 1 << 16);
  hook_write(R_SPL, write_stack_pointer);
  hook_write(R_SPH, write_stack_pointer);
  add_phase_correct_mode();
  uart_attach();
  spi_attach(avr->address_size == 3);
  return avr->flash;
}

unsigned machine_flash_size(void) { return avr->flashend + 1; }

uint64_t machine_cycles(void) { return avr->cycle; }

unsigned machine_program_counter(void) { return avr->pc; }

unsigned machine_peak_stack(void) { return avr->ramend - stack_lowest; }

void machine_stop(void) {
  stopping = true;
  avr->run_cycle_count = 1;
}

// For use in the middle of an instruction, where a reset cannot be done.
void machine_request_reset(void) {
  reset_requested = true;
  avr->run_cycle_count = 1;
}

static void execute(uint64_t until) {
  uint64_t start = avr->cycle;
  avr_flashaddr_t pc = avr->pc;
  if (avr->run_cycle_count > until - start) avr->run_cycle_count = until - start;
  avr->pc = avr_run_one(avr);
  if (profiling) profile_cycles[pc / 2 % (1 << 17)] += avr->cycle - start;
  if (avr->state == cpu_Crashed) violation("the CPU crashed: a wild jump or write near 0x%X", pc);
}

static void sleep_for(uint64_t cycles) {
  avr->cycle += cycles;
  if (profiling) profile_asleep += cycles;
}

static void enter_interrupts(void) {
  if (avr->sreg[S_I]) uart_raise_interrupts();
  if (!avr->interrupt_state) return;
  avr_flashaddr_t pc = avr->pc;
  avr_service_interrupts(avr);
  // simavr enters an interrupt for free.
  if (avr->pc != pc) avr->cycle += 2 + avr->address_size;
}

// Runs until that cycle, or until a hook calls machine_stop.
void machine_run(uint64_t until) {
  stopping = false;
  while (avr->cycle < until && !stopping) {
    if (machine_frozen || (avr->state != cpu_Running && avr->state != cpu_Sleeping)) {
      avr->cycle = until;
      break;
    }
    avr->run_cycle_limit = profiling ? 1 : LONGEST_RUN;
    if (avr->state == cpu_Running) execute(until);
    uint64_t to_next_timer = avr_cycle_timer_process(avr);
    if (reset_requested) {
      reset_requested = false;
      machine_reset(false);
    } else if (avr->run != avr_callback_run_raw) {
      avr->run(avr);  // The watchdog has left its reset here.
      reset_peripherals();
    } else {
      enter_interrupts();
      if (avr->state == cpu_Sleeping && avr->cycle < until && !stopping) {
        sleep_for(to_next_timer < until - avr->cycle ? to_next_timer : until - avr->cycle);
      }
    }
  }
}
