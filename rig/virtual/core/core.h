// The virtual board's core: whatever happens once a cycle or once a byte.
// Commands, sectors and sockets are left to Python, which core.py connects through `hooks`.
#pragma once

#include <sim_avr.h>
#include <sim_core.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CPU_HZ 16000000
#define FLASH_WORDS (1 << 17)
#define LARGEST_RAM 0x2200
#define JUMP_TO_ITSELF 0xCFFF
#define NEVER UINT64_MAX
#define MOST_PINS 70
#define IO_END 0x200

enum { WDTCSR = 0x60, WATCHDOG_RESETS = 0x08, WATCHDOG_INTERRUPTS = 0x40 };

typedef struct {
  void (*violation)(const char* text, bool is_forgiven);
  void (*event)(const char* kind, const char* data);
  void (*chip_write)(int block, int offset, int value);
  void (*chip_poll)(int block, int offset);
  void (*chip_misread)(void);
  void (*card_command)(const uint8_t* command);
  void (*card_block_start)(void);
  void (*card_block)(const uint8_t* data_and_crc);
  void (*card_next_block)(void);
  void (*debug_stop)(int changed_address, bool has_crashed);
  void (*pin_share)(int number, double share, uint64_t since);
  void (*pin_pulse)(int number);
  void (*expander_write)(int address, int latch);
  void (*chip_other_driver)(bool has_block_frames);
  void (*resources)(bool found_no_socket);
} Hooks;

// A pin's port register, whose DDR lies one address lower and whose PIN two.
typedef struct {
  avr_io_addr_t port;
  uint8_t mask;
} Pin;

// The registers in which delay() keeps its start and the milliseconds left; 0 if it is no delay().
typedef struct {
  uint8_t start, left;
} Delay;

// Outermost first. A chain ends with the place reached, whose target is 0.
typedef struct {
  int32_t site, target;
} Call;

enum { CHAIN_CALLS = 48 };
typedef struct {
  int32_t length;
  Call calls[CHAIN_CALLS + 1];
} Chain;

extern Hooks hooks;
extern avr_t* avr;
extern bool machine_frozen;

void machine_stop(void);
// The cycle at which the present run ends. No skip goes past it.
uint64_t machine_limit(void);
void machine_note_activity(void);
void machine_request_reset(void);
// simavr's next module of this kind, or its first if `previous` is NULL.
void* next_module(const char* kind, void* previous);

static inline uint64_t earlier(uint64_t one, uint64_t other) { return one < other ? one : other; }

static inline uint16_t word_at(const uint8_t* bytes) { return bytes[0] | bytes[1] << 8; }

static inline uint64_t next_timer(void) {
  return avr->cycle_timers.timer ? avr->cycle_timers.timer->when : UINT64_MAX;
}

static inline void hook_write(avr_io_addr_t address, avr_io_write_t handler) {
  avr->io[AVR_DATA_TO_IO(address)].w.c = handler;
}

static inline void hook_read(avr_io_addr_t address, avr_io_read_t handler) {
  avr->io[AVR_DATA_TO_IO(address)].r.c = handler;
}

// Each text is a literal, and is reported once. It may begin with an id and a bar.
void violation(const char* text);
void forgiven_violation(const char* text);

void watch_attach(void);
void watch_reset(void);
void watch_jump(avr_flashaddr_t from);
void watch_bad_access(avr_flashaddr_t at);
void watch_watchdog(void);
void watch_halt(void);
// The program is in a loop that shows nothing, and that only an input could end.
void watch_endless_loop(void);
extern bool is_entering_interrupt;
extern uint16_t watch_task_floor;

extern bool counting;
void blocks_reset(void);
// A budget of cycles with which simavr stops at the next jump, or before it.
unsigned block_cycles(avr_flashaddr_t pc);
bool is_jump(avr_flashaddr_t pc);
bool starts_with_store(avr_flashaddr_t pc);
bool is_delay(avr_flashaddr_t pc);
void count_block(avr_flashaddr_t first, avr_flashaddr_t last, avr_flashaddr_t next);
void count_clear(void);

void calls_reset(void);
void calls_follow_stack(uint16_t pointer);
void calls_sample(void);
void calls_switch_stack(uint16_t pointer);
void calls_copy(Chain* chain);
void calls_copy_frames(int32_t* frames);
bool calls_holds_return_address(uint16_t address);
unsigned calls_depth(void);
uint64_t calls_digest(void);
// Keeps a few of the chains of a loop, to stand for the time that is skipped.
void calls_keep(uint64_t cycles, uint64_t total);
void calls_repeat_kept(void);
void calls_repeat_present(void);
typedef enum { TCP_SEND, TCP_READ, UDP_SEND, UDP_READ } Transfer;
void calls_note_transfer(Transfer kind);
// The text is a literal that completes "the board ...".
void calls_note_mishap(const char* text, avr_flashaddr_t at);

void resources_reset(void);
void resources_follow_jump(void);
void resources_follow_return(void);
void resources_follow_socket(unsigned socket, uint8_t offset, bool write, uint8_t value);

bool is_pointer_store(uint16_t opcode);
void writes_follow_store(void);
void writes_forget(void);

typedef enum { SPI_BYTE, SELECTS, SERIAL_OUT, SERIAL_IN } Wires;
void trace(Wires wires, uint64_t cycle, unsigned bit_cycles, uint8_t first, uint8_t second);

extern bool debugging;
bool debug_stops(void);
void debug_stop_at_crash(void);

void idle_attach(void);
void idle_reset(void);
// Something has happened that the processor's state does not show, or that is an event.
void idle_forget(void);
// The same, if the present step need not end for it.
void idle_start_over(void);
void idle_resume(void);
void idle_follow_interrupt(void);
void idle_follow_jump(void);
void idle_record(void);
extern bool idle_is_recording;
void idle_pass(uint64_t end);
uint8_t idle_follow_poll(uint8_t flags);
void idle_follow_spi_poll(uint64_t done_at);
extern bool machine_is_watched, profiling;

// Timer 0's period, and the register from which micros() gives its result.
enum { TICK_CYCLES = 64 * 256, DELAY_NOW = 22 };
typedef struct {
  uint64_t ticked_at;
  uint32_t millis, ticks;
  uint8_t fraction;
} Clock;
extern uint16_t clock_millis_address, clock_ticks_address;
void clock_attach(void);
void clock_find(void);
Delay clock_find_delay(avr_flashaddr_t site);
bool clock_is_ticking(void);
bool clock_is_tick(avr_flashaddr_t vector_address);
bool clock_holds_counter(uint16_t address);
Clock clock_now(void);
Clock clock_at(Clock clock, uint64_t cycle);
bool clock_can_leap(void);
// The next event other than a tick, if the watchdog is fed at least this often.
uint64_t clock_horizon(uint64_t feeding_gap);
void clock_leap(uint64_t end, uint64_t feeding_gap);
bool clock_is_in_delay(Delay delay);
// False if the delay goes on past the limit or the horizon.
bool clock_pass_delay(Delay delay, uint64_t limit);

typedef enum { RECORDING, SKIPPED, FAILED } Progress;
// Roughly in operations followed.
extern uint64_t loops_work;
void loops_attach(void);
bool loops_may_start(void);
void loops_start(void);
// Before each instruction.
Progress loops_record(bool is_in_delay);
void loops_note_tick(void);
void loops_note_delay(Delay delay, uint64_t cycles);
bool loops_read_devices(void);
uint64_t loops_started_at(void);

void pins_attach(void);
void pins_reset(void);
Pin pin_numbered(unsigned number);

void outputs_follow_port(avr_io_addr_t port);
void outputs_reset(void);
// The pin that seems to select a device on the SPI bus, or -1.
int outputs_select(void);
void i2c_attach(void);

void uart_attach(void);
void uart_reset(void);
void uart_raise_interrupts(void);
bool uart_has_drained(void);

void spi_attach(void);
void spi_reset(void);
void spi_follow_chip_selects(void);
bool spi_is_shifting(void);

void chip_select(bool selected);
uint8_t chip_exchange(uint8_t in);

extern bool card_drives_miso;
void card_select(bool selected);
void card_idle_clocks(void);
uint8_t card_exchange(uint8_t in, unsigned hertz);
