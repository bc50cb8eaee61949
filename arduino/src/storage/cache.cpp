#include "storage/cache.h"

#include <string.h>

#include "storage/sdcard.h"

namespace cache {

bool has_failed;
uint32_t mirror_distance;

namespace {

constexpr uint8_t kWriteTries = 3;

enum class Use : uint8_t { kFree, kLoaded, kChanged, kLent };

Sector buffer;
Use use;
bool has_mirror;
uint32_t loaded;

bool write_surely(uint32_t number) {
  for (uint8_t tries = 0; tries < kWriteTries; tries++) {
    if (sdcard::start_write(number, buffer) && sdcard::finish_write()) return true;
  }
  return false;
}

bool make_free() {
  if (use == Use::kLent) {
    has_failed = true;
  } else {
    write_back();
    use = Use::kFree;
  }
  return !has_failed;
}

}  // namespace

Status unless_failed(Status status) { return has_failed ? Status::kCardError : status; }

void reset() {
  if (use != Use::kLent) use = Use::kFree;
  has_failed = false;
}

Sector* load(uint32_t number) {
  const bool is_there = (use == Use::kLoaded || use == Use::kChanged) && number == loaded;
  if (!is_there && make_free()) {
    loaded = number;
    has_failed = !sdcard::read(number, buffer);
    if (!has_failed) use = Use::kLoaded;
  }
  return has_failed ? nullptr : &buffer;
}

Sector* load_if_present(uint32_t number) {
  if (has_failed) return nullptr;
  Sector* const sector = load(number);
  if (!sector && sdcard::was_past_end()) has_failed = false;
  return sector;
}

void mark_changed(bool is_mirrored) {
  use = Use::kChanged;
  has_mirror = is_mirrored && mirror_distance;
}

bool write_back() {
  if (use == Use::kChanged) {
    has_failed = !write_surely(loaded) || (has_mirror && !write_surely(loaded + mirror_distance));
    use = has_failed ? Use::kFree : Use::kLoaded;
  }
  return !has_failed;
}

void clear(uint32_t number) {
  if (!make_free()) return;
  memset(buffer.bytes, 0, sizeof buffer.bytes);
  loaded = number;
  mark_changed();
}

void Loan::take() {
  use = Use::kLent;
  sector_ = &buffer;
}

void Loan::give_back() {
  if (sector_) use = Use::kFree;
  sector_ = nullptr;
}

}  // namespace cache
