// What goes wrong with a program: violations, crashes, restarts and its end.
#include <stdio.h>

#include "core.h"

enum { MOST_REPORTS = 64 };

// From the firmware's file, or 0: the end of its static data, and the address of malloc's __brkval.
uint16_t stack_floor, heap_end_address;
uint32_t program_end;
// No halt comes before this cycle: that of the last input, or of the server's next turn.
uint64_t last_input_at;
// While the stack pointer is in a task's stack, in the heap or the static data: where that begins.
uint16_t watch_task_floor;
bool is_entering_interrupt;
unsigned reported_count;

static const char* reported[MOST_REPORTS];
static uint16_t stack_lowest, heap_end, last_pointer;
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
  char located[200];
  unsigned length = snprintf(located, sizeof located, "%s, at 0x%X", text, at);
  if (stack_floor > avr->ioend) {
    unsigned used = stack_floor - avr->ioend - 1, size = avr->ramend - avr->ioend;
    snprintf(located + length, sizeof located - length,
             "; static data takes %u of the %u bytes of RAM (%u%%)", used, size, 100 * used / size);
  }
  calls_note_mishap("crashed", at);
  debug_stop_at_crash();
  violation(text);
  hooks.event("crash", located);
}

// The heap's block that holds this address; for static data, the start of RAM; else 0.
static uint16_t task_floor(uint16_t pointer) {
  if (pointer < stack_floor) return avr->ioend + 1;
  unsigned end = heap_end_address ? earlier(word_at(avr->data + heap_end_address), avr->ramend) : 0;
  for (unsigned block = stack_floor, next; block < end; block = next) {
    next = block + 2 + word_at(avr->data + block);
    if (pointer < next) return block + 2;
  }
  return 0;
}

// The compiler moves the stack pointer from where it was, high byte first. A scheduler loads it.
static bool is_task_switch(avr_io_addr_t last_written, uint16_t pointer) {
  enum { IN_SPL = 0xB60D, OUT = 0xB800, LONGEST_PROLOGUE = 64 };
  if (is_entering_interrupt || (word_at(avr->flash + avr->pc) & 0xF800) != OUT) return false;
  if (last_written == R_SPH) return true;
  for (unsigned back = 2; back <= earlier(avr->pc, LONGEST_PROLOGUE); back += 2) {
    if ((word_at(avr->flash + avr->pc - back) & 0xFE0F) == IN_SPL) return false;
  }
  // An epilogue does not read it, but only raises it. Nor does longjmp(), which is no switch.
  bool is_below_stack = pointer + 1 < (heap_end ? heap_end : stack_floor);
  if (!watch_task_floor) return is_below_stack && !has_collided;
  return !is_below_stack || pointer < last_pointer || task_floor(pointer) != watch_task_floor;
}

static void check_task_stack(uint16_t pointer) {
  if (has_collided || pointer + 1 >= watch_task_floor) return;
  has_collided = true;
  crash("stack overflow: a task has outgrown its stack", avr->pc);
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
  // Not as a word: the host would stall until both bytes had reached its cache.
  uint16_t pointer =
      address == R_SPH ? value << 8 | cpu->data[R_SPL] : cpu->data[R_SPH] << 8 | value;
  if (is_task_switch(address, pointer)) {
    watch_task_floor = task_floor(pointer);
    calls_switch_stack(pointer);
  }
  last_pointer = pointer;
  calls_follow_stack(pointer);
  if (watch_task_floor) return check_task_stack(pointer);
  if (pointer < stack_lowest) stack_lowest = pointer;
  check_stack(pointer);
}

void watch_jump(avr_flashaddr_t from) {
  // After a watchdog reset the Mega's bootloader jumps into erased flash, and slides back to
  // itself.
  if ((avr->pc && avr->pc < program_end) || from >= program_end) return;
  if (avr->state == cpu_Crashed) return;
  if (avr->pc == 0 || avr->pc == avr->reset_pc) {
    calls_note_mishap("restarted itself", from);
    heap_end = watch_task_floor = 0;
    resources_reset();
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
  if (avr->cycle <= last_input_at) return NULL;
  if (avr->state == cpu_Sleeping) return avr->sreg[S_I] ? NULL : "asleep with interrupts off";
  bool loops = avr->pc < program_end && word_at(avr->flash + avr->pc) == JUMP_TO_ITSELF;
  if (!loops) return NULL;
  return avr->sreg[S_I] && clock_horizon(NEVER) != NEVER ? NULL : "an empty endless loop";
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
  heap_end = watch_task_floor = 0;
}

void watch_attach(void) {
  hook_write(R_SPL, write_stack_pointer);
  hook_write(R_SPH, write_stack_pointer);
}
