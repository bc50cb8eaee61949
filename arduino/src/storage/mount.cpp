#include "storage/mount.h"

#include "storage/cache.h"
#include "storage/fat.h"
#include "storage/partitions.h"
#include "storage/sdcard.h"

namespace {

using fat::Content;
using fat::volume;
using partitions::Kind;
using partitions::Partition;
using partitions::Table;

// What a walk over the partitions has found.
struct Survey {
  bool has_data_partition, has_exfat, has_boot_sector, has_choice;
  uint32_t choice;
};

// The first FAT volume; one in a system partition only if the card has no other kind.
void visit_to_choose(const Partition& partition, void* context) {
  Survey& found = *static_cast<Survey*>(context);
  if (partition.kind == Kind::kData && !found.has_data_partition) {
    found.has_data_partition = true;
    found.has_choice = false;
  }
  const Content content = fat::read_boot_sector(partition.first);
  if (content != Content::kOther && partition.first) found.has_boot_sector = true;
  if (content == Content::kExfat) found.has_exfat = true;
  const Kind wanted = found.has_data_partition ? Kind::kData : Kind::kSystem;
  if (content == Content::kFat && partition.kind == wanted && !found.has_choice) {
    found.has_choice = true;
    found.choice = partition.first;
  }
}

// Only the volume's own partition, and an extended one, may share its sectors, and then all of
// them.
void visit_to_find_conflict(const Partition& partition, void* has_conflict) {
  if (partition.first == volume.first) {
    // Some tools give a card without partitions a table with one entry, of a rounded size.
    if (volume.last <= partition.last || !volume.first) return;
  } else if (partition.first < volume.first) {
    if (partition.last < volume.first) return;
    if (partition.kind == Kind::kExtended && volume.last <= partition.last) return;
  } else if (volume.last < partition.first) {
    return;
  }
  *static_cast<bool*>(has_conflict) = true;
}

Status find_volume() {
  Survey found = {};
  Table table = partitions::walk(visit_to_choose, &found);
  if (table == Table::kUnlikely) table = found.has_boot_sector ? Table::kDamaged : Table::kNone;
  if (table == Table::kDamaged) return Status::kBadPartitions;

  const bool is_chosen = table == Table::kSound && found.has_choice;
  const Content content = fat::read_boot_sector(is_chosen ? found.choice : 0);
  bool has_conflict = false;
  if (is_chosen) {
    partitions::walk(visit_to_find_conflict, &has_conflict);
  } else if (found.has_exfat || content == Content::kExfat) {
    return Status::kExfat;
  } else if (content != Content::kFat) {
    const bool has_lost_its_mbr = table == Table::kNone && partitions::has_gpt_header();
    return has_lost_its_mbr ? Status::kBadPartitions : Status::kBadFilesystem;
  } else {
    // A volume in sector 0 may be left from before the table, or the table may be the mistake.
    has_conflict = table == Table::kSound;
  }
  // An image written to too small a card has a sound table and a sound boot sector.
  return !has_conflict && cache::load_if_present(volume.last) ? Status::kOk
                                                              : Status::kBadPartitions;
}

}  // namespace

Status mount_card() {
  cache::reset();
  if (!sdcard::begin()) return Status::kNoCard;
  return cache::unless_failed(find_volume());
}
