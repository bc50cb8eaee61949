// Every wait has a deadline, and keeps the host informed while it lasts.
#pragma once

#include <Arduino.h>
#include <avr/sleep.h>

#include "compact.h"

// Tells the host that the board is working, and listens for ABORT. Defined in console.cpp.
void keep_alive();

// Sleeps until the next interrupt: a millisecond at most.
OUT_OF_LINE inline void nap() { sleep_mode(); }

// millis(), of which the compiler would make many copies.
OUT_OF_LINE inline uint32_t now() { return millis(); }

// Milliseconds since an earlier now().
OUT_OF_LINE inline uint32_t since(const uint32_t& then) {
  const uint32_t present = now();
  return present - then;
}

class Deadline {
 public:
  // Of up to 32 s.
  ALWAYS_INLINE explicit Deadline(uint16_t milliseconds) : end_(after(milliseconds)) {}
  ALWAYS_INLINE bool has_passed() const { return has_passed(end_); }

 private:
  OUT_OF_LINE static uint16_t after(uint16_t milliseconds) { return now() + milliseconds; }
  OUT_OF_LINE static bool has_passed(uint16_t end) {
    keep_alive();
    return static_cast<int16_t>(end - now()) < 0;
  }

  uint16_t end_;
};
