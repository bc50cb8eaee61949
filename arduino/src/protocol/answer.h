// The board's frames (docs/protocol.md). Texts and labels are in flash.
#pragma once

#include <stdint.h>

#include "base/status.h"

namespace answer {

// With the id of the request that the board is working on.
void begin(const char* kind);
void text(const char* text);
// `label` is what stands before the number, such as ",SIZE=".
void number(const char* label, uint32_t value);
// `value` is in RAM, and plain.
void plain(const char* label, const char* value);
void status(Status status);
void end();
// Follows the end of a DATA frame.
void block(const uint8_t* data, uint16_t length);

}  // namespace answer
