#include "base/spi.h"

namespace spi {

void begin() {
  // Shields may lack pull-ups, and an SS that is an input can turn the SPI into a slave.
  PORTB |= _BV(ETHERNET_SELECT_BIT) | _BV(SS_BIT);
  CARD_SELECT_PORT |= _BV(CARD_SELECT_BIT);
  CARD_SELECT_DDR |= _BV(CARD_SELECT_BIT);
  DDRB |= _BV(ETHERNET_SELECT_BIT) | _BV(SS_BIT) | SCK_AND_MOSI;
  set_clock(kSlowest);
  deselect_card();
  set_clock(kFastest);
}

void set_clock(uint8_t halvings) {
  SPCR = _BV(SPE) | _BV(MSTR) | halvings / 2;
  SPSR = halvings % 2 ? 0 : _BV(SPI2X);
}

uint8_t transfer(uint8_t byte) {
  SPDR = byte;
  wait_for_byte();
  return SPDR;
}

void receive(uint8_t* data, uint8_t length) {
  // Assembly for speed: each byte gets 18 cycles, and the one before it is stored meanwhile.
  asm volatile(
      "   out %[spdr], __zero_reg__\n"
      "   rjmp .+0\n"
      "   rjmp 2f\n"
      "1: in __tmp_reg__, %[spdr]\n"
      "   out %[spdr], __zero_reg__\n"
      "   st %a[data]+, __tmp_reg__\n"
      "   rjmp .+0\n"
      "2: .rept 5\n rjmp .+0\n .endr\n"
      "   dec %[length]\n"
      "   brne 1b\n"
      "   nop\n"
      "   in __tmp_reg__, %[spdr]\n"
      "   st %a[data], __tmp_reg__\n"
      : [data] "+e"(data), [length] "+r"(length)
      : [spdr] "I"(_SFR_IO_ADDR(SPDR))
      : "memory");
  end_counted_bytes();
}

void select_card() {
  CARD_SELECT_PORT &= ~_BV(CARD_SELECT_BIT);
  receive();  // The first byte does not yet show whether the card is busy.
}

void deselect_card() {
  CARD_SELECT_PORT |= _BV(CARD_SELECT_BIT);
  receive();  // The card lets go of MISO only on a clock edge.
}

}  // namespace spi
