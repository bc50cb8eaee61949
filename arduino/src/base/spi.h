// The SPI bus and the shield's two chip selects, by direct port access.
#pragma once

#include <avr/io.h>

// Pin 10 selects the Ethernet chip, and pin 4 the card.
#if defined(__AVR_ATmega2560__)
#define ETHERNET_SELECT_BIT PB4
#define CARD_SELECT_PORT PORTG
#define CARD_SELECT_DDR DDRG
#define CARD_SELECT_BIT PG5
#define SS_BIT PB0
#define SCK_AND_MOSI (_BV(PB1) | _BV(PB2))
#elif defined(__AVR_ATmega328P__)
#define ETHERNET_SELECT_BIT PB2
#define CARD_SELECT_PORT PORTD
#define CARD_SELECT_DDR DDRD
#define CARD_SELECT_BIT PD4
#define SS_BIT PB2
#define SCK_AND_MOSI (_BV(PB5) | _BV(PB3))
#else
#error "spi.h knows the pins of the Uno, the Nano and the Mega 2560 only"
#endif

namespace spi {

// The clock, in halvings of 8 MHz. The slowest, 250 kHz, is for a card that is not yet initialised.
constexpr uint8_t kFastest = 0, kSlowest = 5;
constexpr uint16_t kFastestKilohertz = F_CPU / 2000;

void begin();
void set_clock(uint8_t halvings);

uint8_t transfer(uint8_t byte);
inline uint8_t receive() { return transfer(0xFF); }
// At 8 MHz only, and at least one byte.
void receive(uint8_t* data, uint8_t length);

// Inlined for speed: a sector that is read waits 512 times.
inline __attribute__((always_inline)) void wait_for_byte() { loop_until_bit_is_set(SPSR, SPIF); }

// Counting cycles leaves SPIF set, which a later transfer would take for its own.
inline void end_counted_bytes() {
  (void)SPSR;
  (void)SPDR;
}

inline void select_ethernet() { PORTB &= ~_BV(ETHERNET_SELECT_BIT); }
inline void deselect_ethernet() { PORTB |= _BV(ETHERNET_SELECT_BIT); }
void select_card();
void deselect_card();

}  // namespace spi
