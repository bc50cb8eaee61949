// `Serial`, for your own prints, which the host shows with a failure. The core's would take over
// the interrupts that uart.cpp needs. As a file of a library, this one is linked only if it is
// used.
#include <Arduino.h>

#ifndef HAVE_HWSERIAL1

#include <HardwareSerial_private.h>

#include "uart.h"

HardwareSerial Serial(&UBRR0H, &UBRR0L, &UCSR0A, &UCSR0B, &UCSR0C, &UDR0);

size_t HardwareSerial::write(uint8_t byte) {
  uart::write(byte);
  return 1;
}

int HardwareSerial::availableForWrite() { return 1; }
void HardwareSerial::flush() {}

// The line's speed, and all that arrives on it, belong to the protocol.
void HardwareSerial::begin(unsigned long, uint8_t) {}
void HardwareSerial::end() {}
int HardwareSerial::available() { return 0; }
int HardwareSerial::peek() { return -1; }
int HardwareSerial::read() { return -1; }

#endif
