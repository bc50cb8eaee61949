// What goes wrong with a program: violations, crashes, restarts and its end.
#include <stdio.h>

#include "core.h"

enum { WDTCSR = 0x60, WATCHDOG_RESETS = 0x08, MOST_REPORTS = 64 };

// From the firmware's file, or 0: the end of its static data, and the address of malloc's __brkval.
uint16_t stack_floor, heap_end_address;
uint32_t program_end;
// The cycle of the last input that is planned.
uint64_t last_input_at;
bool is_entering_interrupt;
unsigned reported_count;

static const char* reported[MOST_REPORTS];
static uint16_t stack_lowest, heap_end;
static bool stack_pointer_half_written, has_collided, has_halted;

// Some would come with every SPI byte, which is too often for Python.
static void report(const char* text, bool is_forgiven) {
  for (unsigned i = 0; i < reported_count; i++) {
    if (reported[i] == text) return;
  }
  if (reported_count < MOST_REPORTS) reported[reported_count++] = text;
  hooks.violation(text, is_forgiven);
}

void violation(const char* text) { report(text, false); }

void forgiven_violation(const char* text) { report(text, true); }

static void crash(const char* text, avr_flashaddr_t at) {
  char located[160];
  snprintf(located, sizeof located, "%s, at 0x%X", text, at);
  calls_note_mishap("crashed", at);
  debug_stop_at_crash();
  violation(text);
  hooks.event("crash", located);
}

static void check_stack(uint16_t pointer) {
  // An interrupt may come between the two bytes that malloc writes.
  if (heap_end_address && !is_entering_interrupt && !avr->interrupts.running_ptr) {
    heap_end = word_at(avr->data + heap_end_address);
  }
  bool is_in_data = pointer + 1 < stack_floor;
  bool is_in_heap = pointer + 1 < heap_end && heap_end <= avr->ramend;
  if (has_collided || !(is_in_data || is_in_heap)) return;
  has_collided = true;
  crash(is_in_heap ? "stack overflow: the stack has grown into the heap"
                   : "stack overflow: the stack has grown into the static data",
        avr->pc);
}

// The pointer is wrong between the writes of its two bytes, so only the second one counts.
static void write_stack_pointer(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* unused) {
  (void)unused;
  cpu->data[address] = value;
  stack_pointer_half_written = !stack_pointer_half_written;
  if (stack_pointer_half_written || cpu->pc >= cpu->reset_pc) return;
  uint16_t pointer = word_at(cpu->data + R_SPL);
  if (pointer < stack_lowest) stack_lowest = pointer;
  calls_follow_stack(pointer);
  check_stack(pointer);
}

void watch_jump(avr_flashaddr_t from) {
  if ((avr->pc && avr->pc < program_end) || from >= avr->reset_pc) return;
  if (avr->state == cpu_Crashed) return;
  if (avr->pc == 0 || avr->pc == avr->reset_pc) {
    calls_note_mishap("restarted itself", from);
    hooks.event("reset", "restart");
  } else {
    avr->state = cpu_Crashed;
    crash("the CPU crashed: a wild jump out of the program", from);
  }
}

// simavr has stopped at an instruction that reached past the flash or the RAM.
void watch_bad_access(avr_flashaddr_t at) {
  if (at >= avr->flashend) {
    crash("the CPU crashed: a wild jump out of the program", at);
    return;
  }
  uint16_t opcode = word_at(avr->flash + at);
  bool is_load = (opcode & 0xD200) == 0x8000 || (opcode & 0xFE00) == 0x9000;
  if (is_load) {
    avr->state = cpu_Running;
    forgiven_violation("the program read past the end of RAM");
  } else {
    crash("the CPU crashed: a wild write or return, past the end of RAM", at);
  }
}

void watch_watchdog(void) {
  if (avr->pc >= avr->reset_pc) return;
  calls_note_mishap("was reset by its watchdog", avr->pc);
  hooks.event("reset", "watchdog");
}

static const char* cause_of_halt(void) {
  if (machine_frozen) return "the processor is frozen";
  if (avr->state == cpu_Crashed) return "the processor has crashed";
  if (avr->data[WDTCSR] & WATCHDOG_RESETS || !uart_has_drained()) return NULL;
  if (avr->state == cpu_Sleeping) return avr->sreg[S_I] ? NULL : "asleep with interrupts off";
  bool loops = avr->pc < program_end && word_at(avr->flash + avr->pc) == JUMP_TO_ITSELF;
  if (!loops) return NULL;
  bool awaits_interrupt = clock_horizon(NEVER) != NEVER || avr->cycle <= last_input_at;
  return avr->sreg[S_I] && awaits_interrupt ? NULL : "an empty endless loop";
}

static void halt(const char* cause) {
  if (!cause || has_halted) return;
  has_halted = true;
  if (!machine_frozen) calls_note_mishap("stopped for good", avr->pc);
  hooks.event("halt", cause);
}

void watch_halt(void) { halt(has_halted ? NULL : cause_of_halt()); }

void watch_endless_loop(void) {
  bool has_seen_inputs = !last_input_at || loops_started_at() > last_input_at;
  if (has_seen_inputs && uart_has_drained()) halt("an endless loop that does nothing");
}

unsigned watch_peak_stack(void) { return avr->ramend - stack_lowest; }

void watch_reset(void) {
  stack_pointer_half_written = has_collided = has_halted = false;
  stack_lowest = avr->ramend;
  heap_end = 0;
}

void watch_attach(void) {
  hook_write(R_SPL, write_stack_pointer);
  hook_write(R_SPH, write_stack_pointer);
}
