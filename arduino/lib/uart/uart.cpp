#include "uart.h"

#include <Arduino.h>
#include <avr/sleep.h>

#ifdef HAVE_HWSERIAL1

// A Mega has room for the core's driver, which its other ports need.
namespace uart {

void begin() { Serial.begin(115200); }

int16_t read() { return Serial.read(); }

void write(uint8_t byte) {
  while (!Serial.availableForWrite()) sleep_mode();
  Serial.write(byte);
}

}  // namespace uart

#else

namespace {

constexpr uint8_t kRunning = _BV(RXCIE0) | _BV(RXEN0) | _BV(TXEN0);
// The 17 bytes of an ABORT fit, so none is lost while the board is busy.
constexpr uint8_t kQueueSize = 20;

volatile uint8_t queue[kQueueSize];
volatile uint8_t first, end;

inline uint8_t following(uint8_t at) { return ++at == kQueueSize ? 0 : at; }

}  // namespace

ISR(USART_RX_vect) {
  const uint8_t at = end, next = following(at);
  queue[at] = UDR0;
  if (next != first) end = next;
}

// Its only job is to wake write().
ISR(USART_UDRE_vect) { UCSR0B = kRunning; }

namespace uart {

void begin() {
  UCSR0A = _BV(U2X0);
  UBRR0 = (F_CPU / 4 / 115200 - 1) / 2;
  UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
  UCSR0B = kRunning;
}

int16_t read() {
  const uint8_t at = first;
  if (at == end) return -1;
  const uint8_t byte = queue[at];
  first = following(at);
  return byte;
}

void write(uint8_t byte) {
  while (bit_is_clear(UCSR0A, UDRE0)) {
    // The instruction after sei() runs before any interrupt, so the wake-up cannot come too early.
    cli();
    UCSR0B = kRunning | _BV(UDRIE0);
    sleep_enable();
    sei();
    sleep_cpu();
    sleep_disable();
  }
  UDR0 = byte;
}

}  // namespace uart

#endif
