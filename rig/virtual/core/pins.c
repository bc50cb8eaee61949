// The I/O ports and the analog inputs, with what the bench holds them at.
#include <avr_adc.h>
#include <avr_extint.h>
#include <avr_ioport.h>

#include "core.h"

enum { SUPPLY_MILLIVOLTS = 5000, RELEASED = -1, SBI = 0x9A };
enum { ADCSRB = 0x7B, ADMUX = 0x7C, UPPER_CHANNELS = 0x08, ANALOG_INPUTS = 16 };

// By Arduino's number, a port's letter and a bit's digit, such as "D4".
char pin_names[MOST_PINS][2];
unsigned first_analog_pin;

// What each analog input reads while nothing holds it, or RELEASED.
int analog_millivolts[ANALOG_INPUTS];
// How often each pin was read, as a level or as a voltage, and when last.
unsigned pin_reads[MOST_PINS], analog_reads[ANALOG_INPUTS];
uint64_t pin_read_at[MOST_PINS];

static int held_millivolts[MOST_PINS];
// By a PIN register's address and a bit, the pin's number.
static uint8_t numbers[IO_END][8];

// NULL for an input that is only analog.
static avr_ioport_t* port_of(unsigned number) {
  avr_ioport_t* port = NULL;
  while ((port = next_module("port", port)) && port->name != pin_names[number][0]) continue;
  return port;
}

Pin pin_numbered(unsigned number) {
  return (Pin){port_of(number)->r_port, 1 << (pin_names[number][1] - '0')};
}

// An input that nothing holds follows its pull-up, and reads low without one.
static uint8_t levels(const avr_ioport_t* port) {
  uint8_t held = port->external.pull_mask & ~avr->data[port->r_ddr];
  return (avr->data[port->r_port] & ~held) | (port->external.pull_value & held);
}

static void raise_pin_interrupts(avr_ioport_t* port) {
  uint8_t now = levels(port);
  uint8_t changed = (now ^ avr->data[port->r_pin]) & ~avr->data[port->r_ddr];
  for (int bit = 0; changed >> bit; bit++) {
    if (changed >> bit & 1) avr_raise_irq(port->io.irq + bit, now >> bit & 1);
  }
  avr->data[port->r_pin] = now;
}

// A port is read whole. Which bit is meant shows in this instruction or one of the next.
static uint8_t tested_bits(void) {
  for (int offset = 0; offset < 8 && avr->pc + offset < avr->flashend; offset += 2) {
    uint16_t code = word_at(avr->flash + avr->pc + offset);
    bool is_skip_on_bit = (code & 0xFD00) == 0x9900 || (code & 0xFC08) == 0xFC00;
    if (is_skip_on_bit) return 1 << (code & 7);
    if ((code & 0xF000) == 0x7000) return (code >> 4 & 0xF0) | (code & 0x0F);
    if ((code & 0xFC00) != 0x2000) continue;
    // Of the two registers of an `and`, one is about to take the port.
    unsigned one = code >> 4 & 31, other = (code >> 5 & 16) | (code & 15);
    return avr->data[one == (word_at(avr->flash + avr->pc) >> 4 & 31u) ? other : one];
  }
  return 0;
}

static uint8_t read_port(avr_t* cpu, avr_io_addr_t address, void* port) {
  uint8_t bits = machine_is_watched ? tested_bits() & ~cpu->data[address + 1] : 0;
  if (bits && !(bits & (bits - 1))) {
    unsigned number = numbers[address][__builtin_ctz(bits)];
    pin_reads[number]++;
    pin_read_at[number] = cpu->cycle;
  }
  return levels(port);
}

static void write_port(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* port) {
  cpu->data[address] = value;
  raise_pin_interrupts(port);
  spi_follow_chip_selects();
  outputs_follow_port(((avr_ioport_t*)port)->r_port);
}

static void toggle_port(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* port) {
  // `sbi PINx` toggles one pin, but simavr passes on all that read high.
  if (cpu->flash[cpu->pc + 1] == SBI) value = 1 << (cpu->flash[cpu->pc] & 7);
  write_port(cpu, address + 2, cpu->data[address + 2] ^ value, port);
}

void pins_hold(unsigned number, int millivolts) {
  held_millivolts[number] = millivolts;
  avr_ioport_t* port = port_of(number);
  if (!port) return;
  uint8_t mask = pin_numbered(number).mask;
  port->external.pull_mask &= ~mask;
  port->external.pull_value &= ~mask;
  if (millivolts != RELEASED) port->external.pull_mask |= mask;
  if (millivolts >= SUPPLY_MILLIVOLTS / 2) port->external.pull_value |= mask;
  raise_pin_interrupts(port);
}

bool pins_is_high(unsigned number) {
  avr_ioport_t* port = port_of(number);
  return port && levels(port) & pin_numbered(number).mask;
}

static unsigned millivolts_at(unsigned number) {
  if (held_millivolts[number] != RELEASED) return held_millivolts[number];
  avr_ioport_t* port = port_of(number);
  int loose = analog_millivolts[number - first_analog_pin];
  if (loose != RELEASED && !(port && avr->data[port->r_ddr] & pin_numbered(number).mask)) {
    return loose;
  }
  return pins_is_high(number) ? SUPPLY_MILLIVOLTS : 0;
}

static void sample(avr_irq_t* irq, uint32_t unused, void* adc) {
  (void)irq, (void)unused;
  unsigned channel = (avr->data[ADMUX] & 7) | (avr->data[ADCSRB] & UPPER_CHANNELS);
  analog_reads[channel]++;
  pin_read_at[first_analog_pin + channel] = avr->cycle;
  ((avr_adc_t*)adc)->adc_values[channel % 8] = millivolts_at(first_analog_pin + channel);
}

// simavr would look at a low interrupt pin on every cycle, even with its interrupt off.
void pins_reset(void) {
  for (int i = 0; i < EXTINT_COUNT; i++) avr_extint_set_strict_lvl_trig(avr, i, false);
  outputs_reset();
}

void pins_attach(void) {
  for (int i = 0; i < MOST_PINS; i++) {
    held_millivolts[i] = RELEASED;
    pin_reads[i] = pin_read_at[i] = 0;
    if (port_of(i)) numbers[port_of(i)->r_pin][pin_names[i][1] - '0'] = i;
  }
  for (int i = 0; i < ANALOG_INPUTS; i++) analog_millivolts[i] = RELEASED, analog_reads[i] = 0;
  i2c_attach();
  for (avr_ioport_t* port = NULL; (port = next_module("port", port));) {
    hook_write(port->r_port, write_port);
    hook_write(port->r_ddr, write_port);
    hook_write(port->r_pin, toggle_port);
    hook_read(port->r_pin, read_port);
  }
  avr->vcc = avr->avcc = avr->aref = SUPPLY_MILLIVOLTS;
  avr_adc_t* adc = next_module("adc", NULL);
  // simavr has room for the values of eight channels, and a Mega has sixteen.
  for (int i = 0; i < 64; i++) {
    if (adc->muxmode[i].kind == ADC_MUX_SINGLE) adc->muxmode[i].src %= 8;
  }
  avr_irq_register_notify(adc->io.irq + ADC_IRQ_OUT_TRIGGER, sample, adc);
}
