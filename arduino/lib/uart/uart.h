// The serial line, at 115200 baud. The core's driver would cost an Uno too much flash and RAM.
#pragma once

#include <stdint.h>

namespace uart {

void begin();
// The next byte received, or -1.
int16_t read();
// Sleeps until the UART has room. A queue would cost RAM, and gain about 1% of speed.
void write(uint8_t byte);

}  // namespace uart
