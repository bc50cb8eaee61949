// Reading the bytes of one call to feed().
#pragma once

#include <stdint.h>

// For speed, read_span() has all that it calls inlined: only so can its Span stay in registers.
// This marks the rare paths, which it calls all the same.
#define TAGPARSE_CALLED __attribute__((noinline))

namespace tagparse {

inline uint8_t low_byte(const uint8_t* address) { return reinterpret_cast<uintptr_t>(address); }

// Up to 255 bytes.
class Span {
 public:
  Span(const uint8_t* data, uint8_t length) : next_(data), end_(low_byte(data) + length) {}

  bool empty() const { return low_byte(next_) == end_; }

  uint8_t take() {
#ifdef __AVR__
    // For speed: avr-gcc 5 seldom finds the post-increment by itself.
    uint8_t byte;
    asm("ld %0, %a1+" : "=&r"(byte), "+e"(next_) : : "memory");
    return byte;
#else
    return *next_++;
#endif
  }

  uint8_t size() const { return end_ - low_byte(next_); }

  uint8_t peek(uint8_t offset) const { return next_[offset]; }

  void skip(uint8_t count) { next_ += count; }

  // Leaves the byte just taken to the next mode.
  void put_back() { --next_; }

  // Takes bytes up to and including `wanted`. False if the span, which is not empty, ends first.
  bool skip_past(uint8_t wanted) {
#ifdef __AVR__
    // Over half of a page passes through here, and the compiler's loop has a jump too many.
    uint8_t byte;
    asm("1: ld %[byte], %a[next]+\n"
        "   cp %[byte], %[wanted]\n"
        "   cpse %A[next], %[end]\n"
        "   brne 1b\n"
        : [byte] "=&r"(byte), [next] "+e"(next_)
        : [wanted] "r"(wanted), [end] "r"(end_)
        : "memory");
    return byte == wanted;
#else
    do {
      if (take() == wanted) return true;
    } while (!empty());
    return false;
#endif
  }

 private:
  const uint8_t* next_;
  uint8_t end_;  // A span is shorter than 256 bytes, so the low byte identifies its end.
};

}  // namespace tagparse
