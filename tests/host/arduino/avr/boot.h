#pragma once

#include <stdint.h>

extern uint8_t signature_row[32];
#define boot_signature_byte_get(at) signature_row[at]
