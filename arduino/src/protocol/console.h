// The request that the board is working on, as the host sees it.
#pragma once

#include <stdint.h>

namespace console {

// 0 before the first request.
extern uint16_t id;
// What PROGRESS gives as the body offset, if not nullptr.
extern const uint32_t* body_offset;
extern bool is_aborted;

void start(uint16_t request_id);
uint32_t elapsed_ms();
void report_progress();

}  // namespace console
