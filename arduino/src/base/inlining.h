#pragma once

// The firmware would pass its flash limit without these: avr-gcc takes 32-bit arithmetic and fixed
// addresses for cheaper than they are, and inlines too much. Keep one only if it saves 30 bytes,
// or has another reason beside it.
#define NOT_INLINED __attribute__((noinline))
