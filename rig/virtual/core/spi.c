// The SPI master and the two chip selects. simavr's SPI takes 100 us a byte at any divider.
#include <string.h>

#include "core.h"

enum { SPCR = 0x4C, SPSR = 0x4D, SPDR = 0x4E };
enum { CHIP_SELECT = 10, CARD_SELECT = 4 };
enum { CHIP, CARD, OTHER_DEVICE };
enum { ENABLED = 0x40, MASTER = 0x10, LSB_FIRST = 0x20, MODE = 0x0C };
enum { DONE = 0x80, COLLISION = 0x40, DOUBLE_SPEED = 0x01 };

static const uint64_t CMD0 = 0x400000000095;
// The soft resets with which the chips' drivers begin.
static const uint32_t W5100_RESET = 0xF0000080, W5500_RESET = 0x00000480;
static const char BOTH_LOW[] = "both chip selects are low";

bool spi_was_used;
// Until then a sketch may have another use for pin 4, and an empty slot.
bool card_was_used;
bool chip_was_selected;
// The pins that were low while the chip, the card or another device was called in vain; or -1.
int spi_sought_at[3];
// By Arduino's numbers: SS, MOSI and SCK.
uint8_t spi_pins[3];

static Pin chip_pin, card_pin, slave_select_pin, mosi_pin, clock_pin;
static struct {
  bool chip_selected, card_selected;
  bool is_shifting, flags_were_read;
  uint64_t done_at, last_bytes;
  uint8_t flags, arriving, received;
} bus;

static bool is_output(Pin pin) { return (avr->data[pin.port - 1] & pin.mask) == pin.mask; }

static bool is_low(Pin pin) { return is_output(pin) && !(avr->data[pin.port] & pin.mask); }

// A byte ends when someone looks, which spares a timer for each.
static void catch_up(void) {
  if (bus.is_shifting && avr->cycle >= bus.done_at) {
    bus.is_shifting = false;
    bus.received = bus.arriving;
    bus.flags |= DONE;
  }
}

bool spi_is_shifting(void) { return avr->cycle < bus.done_at; }

void spi_follow_chip_selects(void) {
  bool chip = is_low(chip_pin), card = is_low(card_pin);
  if (chip == bus.chip_selected && card == bus.card_selected) return;
  catch_up();
  if (bus.is_shifting) violation("a chip select changed in the middle of an SPI byte");
  if (chip != bus.chip_selected) chip_select(chip);
  if (card != bus.card_selected) card_select(card);
  bus.chip_selected = chip;
  bus.card_selected = card;
  trace(SELECTS, avr->cycle, 0, !chip, !card);
}

static void check_set_up(void) {
  if (!is_output(slave_select_pin))
    forgiven_violation("SS is an input, so SPI can turn into a slave");
  if (!is_output(clock_pin) || !is_output(mosi_pin)) violation("SCK or MOSI is not an output");
  if (!is_output(chip_pin)) {
    forgiven_violation("SPI is in use while the Ethernet chip select (pin 10) floats");
  }
  if (!is_output(card_pin)) {
    forgiven_violation(
        "card-select-floats|the card's chip select (pin 4) floats while SPI is in use. With a card "
        "in the slot this is a known cause of garbled replies: make pin 4 an output and drive it "
        "high first");
  }
  // Other devices on the bus may want other modes.
  if (!bus.chip_selected && !bus.card_selected) return;
  uint8_t format = avr->data[SPCR] & (LSB_FIRST | MODE);
  if (format == MODE) {
    forgiven_violation("SPI is in mode 3, not mode 0");
  } else if (format) {
    violation("SPI is not in mode 0, MSB first");
  }
}

static int low_select(void) {
  if (bus.chip_selected) return CHIP_SELECT;
  return is_low(slave_select_pin) ? spi_pins[0] : outputs_select();
}

// Here a floating select is no mere risk: it is why the card does not answer.
static void check_for_unheard_command(uint8_t out) {
  bus.last_bytes = (bus.last_bytes << 8 | out) & 0xFFFFFFFFFFFF;
  if (!bus.chip_selected) {
    uint32_t frame = bus.last_bytes;
    if (frame == W5100_RESET || frame == W5500_RESET) spi_sought_at[CHIP] = low_select();
    // A card's driver sends FF with every select high.
    if (out != 0xFF) spi_sought_at[OTHER_DEVICE] = low_select();
  }
  if (bus.last_bytes != CMD0) return;
  spi_sought_at[CARD] = bus.card_selected ? CARD_SELECT : low_select();
  if (bus.card_selected) violation(BOTH_LOW);
  if (!is_output(card_pin)) violation("the card cannot hear CMD0: its chip select (pin 4) floats");
}

static uint8_t exchange(uint8_t out, unsigned hertz) {
  if (bus.card_selected && bus.chip_selected && machine_is_watched && !card_was_used) {
    forgiven_violation(
        "card-select-low|pin 4, the card's chip select, is low while the Ethernet chip is in use. "
        "This works only while the card slot is empty");
  } else if (bus.card_selected) {
    if (bus.chip_selected) violation(BOTH_LOW);
    card_was_used = true;
    return card_exchange(out, hertz);
  }
  check_for_unheard_command(out);
  if (bus.chip_selected && card_drives_miso) {
    forgiven_violation("the card still drives MISO: clock one byte after raising its chip select");
  }
  card_drives_miso = false;
  chip_was_selected |= bus.chip_selected;
  if (bus.chip_selected) return chip_exchange(out);
  card_idle_clocks();
  return 0xFF;
}

static void touch_data_register(void) {
  catch_up();
  if (bus.flags_were_read) bus.flags = 0;
  bus.flags_were_read = false;
}

static void write_data(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* unused) {
  (void)address, (void)unused;
  static const unsigned dividers[] = {4, 16, 64, 128};
  touch_data_register();
  if ((cpu->data[SPCR] & (ENABLED | MASTER)) != (ENABLED | MASTER)) return;
  if (bus.is_shifting) {
    bus.flags |= COLLISION;
    if (bus.chip_selected || bus.card_selected) {
      violation("SPDR was written before the previous SPI byte had ended");
    } else {
      forgiven_violation("SPDR was written too early, with neither chip select low");
    }
    return;
  }
  check_set_up();
  unsigned divider = dividers[cpu->data[SPCR] & 3] >> (cpu->data[SPSR] & DOUBLE_SPEED);
  bus.arriving = exchange(value, CPU_HZ / divider);
  trace(SPI_BYTE, cpu->cycle, divider, value, bus.arriving);
  bus.done_at = cpu->cycle + 8 * divider + 2;
  bus.is_shifting = spi_was_used = true;
}

static uint8_t read_data(avr_t* cpu, avr_io_addr_t address, void* unused) {
  (void)cpu, (void)address, (void)unused;
  touch_data_register();
  return bus.received;
}

static uint8_t read_status(avr_t* cpu, avr_io_addr_t address, void* unused) {
  (void)unused;
  catch_up();
  if (bus.is_shifting && !bus.flags) idle_follow_spi_poll(bus.done_at);
  bus.flags_were_read = bus.flags;
  return bus.flags | (cpu->data[address] & DOUBLE_SPEED);
}

// The pins float, and the chips behind them keep their state.
void spi_reset(void) {
  memset(&bus, 0, sizeof bus);
  trace(SELECTS, avr->cycle, 0, true, true);
}

void spi_attach(void) {
  card_was_used = chip_was_selected = false;
  memset(spi_sought_at, -1, sizeof spi_sought_at);
  chip_pin = pin_numbered(CHIP_SELECT);
  card_pin = pin_numbered(CARD_SELECT);
  slave_select_pin = pin_numbered(spi_pins[0]);
  mosi_pin = pin_numbered(spi_pins[1]);
  clock_pin = pin_numbered(spi_pins[2]);
  hook_write(SPDR, write_data);
  hook_read(SPDR, read_data);
  hook_read(SPSR, read_status);
}
