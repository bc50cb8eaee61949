// The card's partition tables: the MBR with its chain of logical partitions, and the GPT.
#pragma once

#include <stdint.h>

namespace partitions {

enum class Kind : uint8_t {
  kData,
  // An EFI system partition, which a PC does not show.
  kSystem,
  // Sectors that are spoken for, but hold nothing to mount: the tables' own, and a hybrid MBR's.
  kReserved,
  // An extended partition, around the logical ones.
  kExtended,
};

struct Partition {
  uint32_t first, last;
  Kind kind;
};

enum class Table : uint8_t {
  kNone,
  kSound,
  kDamaged,
  // A boot flag is neither 00 nor 80, so a PC takes the entries for a boot sector's code or text.
  kUnlikely,
};

// Visits the partitions in the order in which a PC numbers them. `visit` may use the cache.
using Visit = void (*)(const Partition& partition, void* context);
Table walk(Visit visit, void* context);

// Whether the card has a GPT's header, sound or not.
bool has_gpt_header();

}  // namespace partitions
