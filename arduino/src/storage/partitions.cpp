#include "storage/partitions.h"

#include <avr/pgmspace.h>

#include "storage/cache.h"

namespace partitions {
namespace {

constexpr uint8_t kSlots = 4;
constexpr uint16_t kFirstSlotAt = 446;
constexpr uint8_t kProtectiveType = 0xEE;
// A chain that goes on is a loop.
constexpr uint8_t kMostLogicalPartitions = 128;

struct CARD_LAYOUT MbrEntry {
  uint8_t boot_flag;
  uint8_t first_chs[3];
  uint8_t type;
  uint8_t last_chs[3];
  uint32_t first, count;
};

// An SD card has fewer than 2^32 sectors, so the high half says nothing that the card's end does
// not.
struct CARD_LAYOUT Lba {
  uint32_t low, high;
};

struct CARD_LAYOUT GptHeader {
  char signature[8];
  uint32_t revision, size, crc, reserved;
  Lba own, backup, first_usable, last_usable;
  uint8_t disk_id[16];
  Lba entries;
  uint32_t entry_count, entry_size, entries_crc;
};

struct CARD_LAYOUT GptEntry {
  uint8_t type[16], id[16];
  Lba first, last;
  uint8_t attributes_and_name[80];
};

constexpr uint32_t kGptHeaderSector = 1;
constexpr uint16_t kMostGptEntries = 1024;
constexpr uint8_t kGptEntriesInSector = Sector::kSize / sizeof(GptEntry);
const uint8_t kUnusedType[16] PROGMEM = {};
const uint8_t kSystemType[16] PROGMEM = {0x28, 0x73, 0x2A, 0xC1, 0x1F, 0xF8, 0xD2, 0x11,
                                         0xBA, 0x4B, 0x00, 0xA0, 0xC9, 0x3E, 0xC9, 0x3B};

// Like Linux, the board goes by what a partition holds, and not by a type that says FAT.
Kind kind_of(uint8_t type) {
  if (type == 0x05 || type == 0x0F || type == 0x85) return Kind::kExtended;
  return type == 0xEF ? Kind::kSystem : type ? Kind::kData : Kind::kReserved;
}

// Starts from 0, as zlib's does.
void add_to_crc32(uint32_t& result, const void* data, uint16_t length) {
  uint32_t crc = ~result;
  for (const uint8_t* byte = static_cast<const uint8_t*>(data); length--;) {
    crc ^= *byte++;
    for (uint8_t bit = 8; bit; bit--) {
      const bool carries = crc & 1;
      crc >>= 1;
      if (carries) crc ^= 0xEDB88320;
    }
  }
  result = ~crc;
}

// nullptr if the sector holds no table.
const MbrEntry* load_entries(uint32_t number) {
  Sector* const sector = cache::load_if_present(number);
  return sector && sector->has_signature() ? &sector->at<MbrEntry>(kFirstSlotAt) : nullptr;
}

struct Walker {
  void report() { visit(partition, context); }
  void reserve(uint32_t first, uint32_t last);
  bool walk_table(uint32_t table);
  bool walk_mbr();
  bool walk_gpt();

  Visit visit;
  void* context;
  bool has_gpt;
  Partition partition;
  // Where the extended partition starts, and the chain's next table; 0 for none.
  uint32_t extended, next_table;
};

void Walker::reserve(uint32_t first, uint32_t last) {
  partition = {first, last, Kind::kReserved};
  report();
}

// The MBR, or the table before a logical partition. Like the two below, it is false for damage.
bool Walker::walk_table(uint32_t table) {
  for (uint8_t slot = 0; slot < kSlots; slot++) {
    const MbrEntry* entry = load_entries(table);
    if (!entry) return true;  // An extended partition that is empty may have no table.
    entry += slot;
    if (!entry->count || entry->type == kProtectiveType) continue;
    partition.kind = has_gpt ? Kind::kReserved : kind_of(entry->type);
    if (partition.kind == Kind::kExtended) {
      if (next_table) return false;
      next_table = extended + entry->first;
      if (table) continue;
      extended = next_table;
    }
    partition.first = table + entry->first;
    partition.last = partition.first + entry->count - 1;
    if (partition.last < partition.first) partition.last = UINT32_MAX;
    report();
  }
  return true;
}

bool Walker::walk_mbr() {
  uint32_t table = 0;
  for (uint8_t count = 0; count <= kMostLogicalPartitions && walk_table(table); count++) {
    table = next_table;
    next_table = 0;
    if (!table) return true;
    reserve(table, table);
  }
  return false;
}

bool Walker::walk_gpt() {
  if (!has_gpt_header()) return false;
  GptHeader& header = cache::load(kGptHeaderSector)->at<GptHeader>(0);
  if (header.size < sizeof header || header.size > Sector::kSize) return false;
  if (header.entry_size != sizeof(GptEntry) || header.entry_count > kMostGptEntries) return false;
  uint32_t crc = 0;
  const uint32_t header_crc = header.crc;
  header.crc = 0;
  add_to_crc32(crc, &header, header.size);
  header.crc = header_crc;
  if (crc != header_crc) return false;

  const uint16_t count = header.entry_count;
  const uint32_t entries = header.entries.low, entries_crc = header.entries_crc;
  const uint32_t last_usable = header.last_usable.low;
  reserve(0, header.first_usable.low - 1);
  reserve(last_usable + 1, UINT32_MAX);
  crc = 0;
  for (uint16_t i = 0; i < count; i++) {
    Sector* const sector = cache::load_if_present(entries + i / kGptEntriesInSector);
    if (!sector) return false;
    const GptEntry& entry = sector->at<GptEntry>(i % kGptEntriesInSector * sizeof entry);
    add_to_crc32(crc, &entry, sizeof entry);
    if (memcmp_P(entry.type, kUnusedType, sizeof entry.type) == 0) continue;
    const bool is_system = memcmp_P(entry.type, kSystemType, sizeof entry.type) == 0;
    partition = {entry.first.low, entry.last.low, is_system ? Kind::kSystem : Kind::kData};
    report();
  }
  return crc == entries_crc;
}

}  // namespace

bool has_gpt_header() {
  const Sector* sector = cache::load_if_present(kGptHeaderSector);
  return sector && memcmp_P(sector->bytes, PSTR("EFI PART"), 8) == 0;
}

Table walk(Visit visit, void* context) {
  Walker walker = {};
  walker.visit = visit;
  walker.context = context;
  const MbrEntry* entry = load_entries(0);
  bool has_entries = false, has_boot_flags = true;
  for (uint8_t slot = 0; entry && slot < kSlots; slot++, entry++) {
    if (entry->count) has_entries = true;
    if (entry->type == kProtectiveType) walker.has_gpt = true;
    if (entry->boot_flag & 0x7F) has_boot_flags = false;
  }
  if (!has_entries) return Table::kNone;
  const bool is_sound = walker.walk_mbr() && (!walker.has_gpt || walker.walk_gpt());
  return !has_boot_flags ? Table::kUnlikely : is_sound ? Table::kSound : Table::kDamaged;
}

}  // namespace partitions
