// The request that the board is working on, as the host sees it.
#pragma once

#include <stdint.h>

namespace console {

// 0 before the first request.
extern uint16_t id;
// Whether PROGRESS has a body offset to give.
extern bool is_downloading;
extern bool is_aborted;

void start(uint16_t request_id);
uint32_t elapsed_ms();
void report_progress();

}  // namespace console
