#include "net/link.h"

#include <Arduino.h>

namespace network_link {
namespace {

// Since the reset, in ms.
constexpr uint16_t kLongestBlock = 40000;

bool is_confirmed;

}  // namespace

void confirm() { is_confirmed = true; }

bool may_be_blocked() { return !is_confirmed && millis() < kLongestBlock; }

}  // namespace network_link
