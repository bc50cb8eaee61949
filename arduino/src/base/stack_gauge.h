// The peak stack, measured by painting the free RAM and looking for what has been overwritten.
#pragma once

#include <avr/io.h>

extern uint8_t __heap_start;

namespace stack_gauge {

constexpr uint8_t kPaint = 0xC5;

inline void start() {
  for (volatile uint8_t* at = &__heap_start; at < reinterpret_cast<uint8_t*>(SP); at++) {
    *at = kPaint;
  }
}

inline uint16_t peak() {
  const volatile uint8_t* at = &__heap_start;
  while (*at == kPaint) at++;
  return RAMEND + 1 - reinterpret_cast<uint16_t>(at);
}

}  // namespace stack_gauge
