#pragma once

#include <stdint.h>

// Where the codes of tagparse::feed() go. The program that calls it defines both names.
namespace code_sink {

// Where in `sector` the next code is stored.
extern uint8_t* next;

// Called as soon as `sector` is full. Stores it and sets `next` to its start.
void drain();

}  // namespace code_sink
