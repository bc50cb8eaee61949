// Every wait has a deadline, and keeps the host informed while it lasts.
#pragma once

#include <Arduino.h>
#include <avr/sleep.h>

// Tells the host that the board is working, and listens for ABORT. Defined in console.cpp.
void keep_alive();

// Sleeps until the next interrupt: a millisecond at most.
inline void nap() { sleep_mode(); }

class Deadline {
 public:
  Deadline() = default;
  // Of up to 32 s.
  explicit Deadline(uint16_t milliseconds) : end_(millis() + milliseconds) {}

  bool has_passed() const {
    keep_alive();
    return static_cast<int16_t>(end_ - millis()) < 0;
  }

 private:
  uint16_t end_;
};
