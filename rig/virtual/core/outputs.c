// What a sketch shows on its pins: levels that last, PWM duties, and the pulses that may be a
// display's. Python hears of no single edge of a pin that toggles fast.
#include <avr_ioport.h>
#include <avr_timer.h>
#include <string.h>

#include "core.h"

// A level counts once it has lasted longer than the pause between a servo's pulses.
enum { HOLD = CPU_HZ / 50, WINDOW = CPU_HZ / 10, LONGEST_PULSE = CPU_HZ / 200, NONE = -1 };

// A card's driver may wait for 300 ms before its first command.
enum { LONGEST_SELECT = CPU_HZ / 2 };

// Set by Python: which pins are outputs at all, and whose pulses it still wants.
bool output_is_followed[MOST_PINS], output_pulses_wanted[MOST_PINS];
// 1 or 0 for a pin that is driven, else NONE.
int8_t output_levels[MOST_PINS];
// From 1, in the order in which the pins first became outputs.
uint8_t output_order[MOST_PINS];

typedef struct {
  Pin pin;
  avr_timer_comp_t* comparator;
  double share, reported, high_cycles, last_duty;
  unsigned steady_windows;
  uint64_t since, window_start;
} Output;

static Output outputs[MOST_PINS];
static unsigned last_fallen;
static unsigned count;
// By a port register's address: its pins' numbers, those that are followed, and their last state.
static struct { uint8_t numbers[8], followed, levels, directions; } ports[IO_END];
static avr_io_write_t timer_handlers[IO_END];

static void report(unsigned number, double share, uint64_t cycle) {
  if (share == outputs[number].reported) return;
  outputs[number].reported = share;
  hooks.pin_share(number, share, cycle);
}

// The mean of whole periods. Their jitter is no news, but a duty that has come to rest is exact.
static void report_duty(unsigned number) {
  Output* output = &outputs[number];
  double duty = output->high_cycles / (avr->cycle - output->window_start);
  bool is_steady = duty < output->last_duty + 0.0005 && duty > output->last_duty - 0.0005;
  output->steady_windows = is_steady ? output->steady_windows + 1 : 0;
  output->last_duty = duty;
  double jitter = 0.001 + (output->steady_windows < 3) * 0.04 * (duty < 0.5 ? duty : 1 - duty);
  if (duty > output->reported + jitter || duty < output->reported - jitter) {
    report(number, duty, output->window_start);
  }
}

static void change(unsigned number, double share) {
  Output* output = &outputs[number];
  if (share == output->share) return;
  uint64_t held = avr->cycle - output->since, window = avr->cycle - output->window_start;
  output->high_cycles += output->share * held;
  bool has_settled = output->share == NONE || held >= HOLD;
  bool is_due = window >= (share > output->share ? WINDOW : 2 * WINDOW);
  if (has_settled) {
    report(number, output->share, output->since);
  } else if (is_due) {
    report_duty(number);
  }
  if (has_settled || is_due) output->window_start = avr->cycle, output->high_cycles = 0;
  bool was_pulse = output->share == 1 && output_levels[number] == 0 && held <= LONGEST_PULSE;
  output->share = share;
  output->since = avr->cycle;
  // Time that is skipped at one level would change the duty.
  idle_start_over();
  if (was_pulse && output_pulses_wanted[number]) hooks.pin_pulse(number);
}

static unsigned register_pair(avr_io_addr_t low, avr_io_addr_t high) {
  return avr->data[low] | (high ? avr->data[high] << 8 : 0);
}

// Where the counter turns; 0 unless the timer is in a PWM mode.
static unsigned pwm_top(avr_timer_t* timer) {
  unsigned mode = avr_regbit_get_array(avr, timer->wgm, 4);
  unsigned first = register_pair(timer->comp[0].r_ocr, timer->comp[0].r_ocrh);
  if (!timer->r_tcnth) return mode % 2 ? (mode < 4 ? 255 : first) : 0;
  if (mode < 8) return mode % 4 ? (128 << mode % 4) - 1 : 0;
  if (mode == 12 || mode == 13) return 0;
  return mode % 2 ? first : register_pair(timer->r_icr, timer->r_icrh);
}

static double share_of(const Output* output) {
  avr_timer_comp_t* comparator = output->comparator;
  unsigned mode = comparator ? avr_regbit_get(avr, comparator->com) : avr_timer_com_normal;
  if (mode && avr->data[output->pin.port - 1] & output->pin.mask) {
    if (mode == avr_timer_com_toggle) return 0.5;
    unsigned top = pwm_top(comparator->timer);
    double duty = earlier(register_pair(comparator->r_ocr, comparator->r_ocrh), top);
    if (top) return mode == avr_timer_com_clear ? duty / top : 1 - duty / top;
  }
  return !!(avr->data[output->pin.port] & output->pin.mask);
}

void outputs_follow_port(avr_io_addr_t port) {
  uint8_t levels = avr->data[port], directions = avr->data[port - 1];
  uint8_t changed = (levels ^ ports[port].levels) | (directions ^ ports[port].directions);
  if (!(changed &= ports[port].followed)) return;
  ports[port].levels = levels;
  ports[port].directions = directions;
  for (int bit = 0; bit < 8; bit++) {
    unsigned number = ports[port].numbers[bit];
    if (!(changed >> bit & 1)) continue;
    output_levels[number] = directions >> bit & 1 ? levels >> bit & 1 : NONE;
    if (!output_levels[number]) last_fallen = number;
    if (!output_order[number] && directions >> bit & 1) output_order[number] = ++count;
  }
  for (int bit = 0; bit < 8; bit++) {
    unsigned number = ports[port].numbers[bit];
    if (changed >> bit & 1 && output_order[number]) change(number, share_of(&outputs[number]));
  }
}

static void write_timer(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* timer) {
  if (timer_handlers[address]) {
    timer_handlers[address](cpu, address, value, timer);
  } else {
    cpu->data[address] = value;
  }
  for (unsigned number = 0; number < MOST_PINS; number++) {
    Output* output = &outputs[number];
    if (output->comparator && output_order[number]) change(number, share_of(output));
  }
}

static void follow_timer_register(avr_io_addr_t address) {
  avr_io_write_t handler = avr->io[AVR_DATA_TO_IO(address)].w.c;
  if (handler == write_timer) return;
  timer_handlers[address] = handler;
  hook_write(address, write_timer);
}

// Reports the levels that have lasted by now; or all, of a processor that has stopped.
void outputs_settle(bool is_final) {
  for (unsigned number = 0; number < MOST_PINS; number++) {
    Output* output = &outputs[number];
    if (output_order[number] && (is_final || avr->cycle - output->since >= HOLD)) {
      report(number, output->share, output->since);
    }
  }
}

int outputs_select(void) {
  bool is_recent = avr->cycle - outputs[last_fallen].since < LONGEST_SELECT;
  return output_order[last_fallen] && !output_levels[last_fallen] && is_recent ? (int)last_fallen
                                                                               : NONE;
}

void outputs_reset(void) {
  for (unsigned port = 0; port < IO_END; port++) {
    if (ports[port].followed) outputs_follow_port(port);
  }
}

void outputs_stop(void) {
  memset(ports, 0, sizeof ports);
  memset(outputs, 0, sizeof outputs);
  memset(output_order, count = 0, sizeof output_order);
  memset(output_levels, NONE, sizeof output_levels);
}

// On a processor that has just been reset.
void outputs_start(void) {
  outputs_stop();
  for (unsigned number = 0; number < MOST_PINS; number++) {
    if (!output_is_followed[number]) continue;
    Pin pin = pin_numbered(number);
    outputs[number] = (Output){.pin = pin, .share = NONE, .reported = NONE};
    ports[pin.port].numbers[__builtin_ctz(pin.mask)] = number;
    ports[pin.port].followed |= pin.mask;
    for (avr_timer_t* timer = NULL; (timer = next_module("timer", timer));) {
      for (avr_timer_comp_t* each = timer->comp; each < timer->comp + AVR_TIMER_COMP_COUNT;
           each++) {
        if (each->com_pin.reg != pin.port || 1 << each->com_pin.bit != pin.mask) continue;
        // The Mega's pin 13 has two timers, of which Arduino uses timer 0.
        if (outputs[number].comparator && timer->name != '0') continue;
        each->timer = timer;
        outputs[number].comparator = each;
        follow_timer_register(each->com.reg);
        follow_timer_register(each->r_ocr);
      }
    }
  }
}
