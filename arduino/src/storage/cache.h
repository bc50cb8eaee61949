// The firmware's one sector buffer: a second would cost a quarter of the RAM. It belongs to the
// cache, which keeps a sector of the card in it, except while a Loan holds it.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "storage/sector.h"

namespace cache {

// Set by a failed read or write. Until it is cleared, nothing here touches the card.
extern bool has_failed;
// kCardError if `has_failed`.
Status unless_failed(Status status);

// From the allocation table to its copy; 0 if no copy is kept.
extern uint32_t mirror_distance;

// Forgets the sector and any failure, for a card that may be another by now.
void reset();
// The card's sector, until the next call here; nullptr if the card fails, or the buffer is lent.
// A changed sector is written back first.
Sector* load(uint32_t number);
// As load(), but a sector past the card's end is no failure of the card.
Sector* load_if_present(uint32_t number);
// The loaded sector is to be written back, and if `is_mirrored` also `mirror_distance` sectors on.
void mark_changed(bool is_mirrored = false);
bool write_back();
// Zeroes a sector of the card.
void clear(uint32_t number);

// Holds the buffer from take() until give_back(). It cannot be copied, and must start as zeros.
class Loan {
 public:
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  // No other loan may hold it. A change must have been written back.
  void take();
  void give_back();

  explicit operator bool() const { return sector_; }
  Sector& operator*() const { return *sector_; }
  Sector* operator->() const { return sector_; }

 private:
  Sector* sector_;
};

// A loan that ends with its scope.
class ScopedLoan : public Loan {
 public:
  ScopedLoan() : Loan() {}
  ~ScopedLoan() { give_back(); }
};

}  // namespace cache
