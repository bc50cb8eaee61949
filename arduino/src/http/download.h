// A GET from start to end: attempts, redirects, and the commit. See docs/firmware.md.
#pragma once

#include <stdint.h>

#include "status.h"

namespace download {

// Of the last download.
extern uint16_t attempts;

// Carries out `request`.
Status run();

}  // namespace download
