// Greeting the host, and taking its requests one at a time (docs/protocol.md).
#pragma once

#include <stdint.h>

#include "base/status.h"

namespace request_loop {

// The program defines these two. The greeting is in flash, and starts with its kind.
extern const char kGreeting[];
// On kOk, it has begun the answer's last frame, and the loop ends that.
Status answer_request(uint8_t kind);

// Answers a request if one has arrived, and else sleeps for a moment.
void turn();

}  // namespace request_loop
