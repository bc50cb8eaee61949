// Constant tables: in flash on the board, in ordinary memory on the host.
#pragma once

#include <stdint.h>
#include <string.h>

#include "state.h"

#ifdef __AVR__
#include <avr/pgmspace.h>
#elif !defined(PROGMEM)
#define PROGMEM
#define pgm_read_byte(address) (static_cast<uint8_t>(*(address)))
#define pgm_read_word(address) (static_cast<uint16_t>(*(address)))
#define strcmp_P strcmp
#endif

namespace tagparse {

// Whether the name that was read is this one, which is in flash.
inline bool name_is(const State& state, const char* known) {
  const uint8_t* read = state.name;
  for (uint8_t left = state.name_length; left; --left) {
    const uint8_t c = pgm_read_byte(known++);
    if (!c || c != *read++) return false;
  }
  return !pgm_read_byte(known);
}

template <typename Item, uint16_t kCount>
struct Table {
  Item items[kCount];
};

// C++11 has no loops at compile time, so this counts down and collects the indexes.
template <uint16_t kLeft, uint16_t... kIndexes>
struct TableMaker : TableMaker<kLeft - 1, kLeft - 1, kIndexes...> {};

template <uint16_t... kIndexes>
struct TableMaker<0, kIndexes...> {
  template <typename Item, typename Index>
  static constexpr Table<Item, sizeof...(kIndexes)> make(Item (*item_at)(Index)) {
    return {{item_at(kIndexes)...}};
  }
};

// item_at(0) to item_at(kCount - 1), computed by the compiler.
template <uint16_t kCount, typename Item, typename Index>
constexpr Table<Item, kCount> make_table(Item (*item_at)(Index)) {
  return TableMaker<kCount>::make(item_at);
}

}  // namespace tagparse
