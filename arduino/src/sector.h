#pragma once

#include <stdint.h>

// The buffer behind code_sink.h. The program that calls tagparse::feed() defines it.
extern uint8_t sector[512];
