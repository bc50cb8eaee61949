#pragma once

#include <stddef.h>
#include <stdint.h>

namespace tagparse {

// Where a parser's codes go. They gather in `buffer`, which has `size` bytes, at least one.
struct Sink {
  uint8_t* buffer;
  size_t size;
  // Called when the buffer is full, and for the rest by flush() and finish(). It may overwrite the
  // buffer, and may feed another parser, but not this one.
  void (*write)(void* context, const uint8_t* codes, size_t length);
  void* context;
};

}  // namespace tagparse
