// The one socket.
#pragma once

#include <stdint.h>

#include "base/status.h"

namespace socket {

enum class Protocol : uint8_t { kTcp = 0x21, kUdp = 0x02 };  // TCP without delayed ACKs.

bool open(Protocol protocol, uint16_t source_port, uint32_t peer, uint16_t peer_port);
bool start_connecting();
// kUnfinished while connecting.
Status connection();

// A message is at most 1 KB.
bool start_message();
// For one more, once the last has gone out. False if the chip does not say that it has.
bool start_next_message();
void put(uint8_t byte);
bool send();

// Reads up to `length` bytes, and sets it to their number. With none: kUnfinished if more may
// come, kOk after the peer's FIN, kCut after a reset, or kChipFault.
Status receive(uint8_t* data, uint8_t& length);

void close();

}  // namespace socket
