// A response's body, freed from its framing. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "status.h"

namespace http_body {

enum class Framing : uint8_t { kLength, kChunked, kUntilClose };

void begin(Framing framing, uint32_t length);
// kUnfinished, kOk once the body is complete, or kBadResponse. The span may be empty.
Status feed(const uint8_t* data, uint8_t length);
// What a FIN means now: kUnverified or kCut.
Status end_of_stream();

// Receives the body's bytes. Defined by the program.
void deliver(const uint8_t* data, uint8_t length);

}  // namespace http_body
