#include "storage/page_reader.h"

#include "storage/cache.h"
#include "storage/page_entry.h"

PageReader::PageReader(uint32_t offset, uint32_t length) {
  const page_entry::Entry& entry = *page_entry::load();
  size = entry.size;
  stamp = entry.created;
  const uint32_t rest = offset < size ? size - offset : 0;
  offset_ = offset;
  left_ = length < rest ? length : rest;
  sectors_to_skip_ = offset / Sector::kSize;
  has_sector_ = walk_.enter(entry.first_cluster());
}

Status PageReader::read(Block& block) {
  if (!left_) return Status::kOk;
  for (; has_sector_ && sectors_to_skip_; sectors_to_skip_--) has_sector_ = walk_.step();
  const Sector* sector = has_sector_ ? cache::load(walk_.number) : nullptr;
  if (!sector) return cache::unless_failed(Status::kBadFile);
  const uint16_t skipped = offset_ % Sector::kSize, rest = Sector::kSize - skipped;
  block = {offset_, sector->bytes + skipped, left_ < rest ? static_cast<uint16_t>(left_) : rest};
  offset_ += block.length;
  left_ -= block.length;
  sectors_to_skip_ = 1;
  return Status::kUnfinished;
}
