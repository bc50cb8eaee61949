#include "storage/sdcard.h"

#include "base/crc.h"
#include "base/spi.h"
#include "base/waiting.h"

namespace sdcard {

Type type;
bool checks_crc;
uint8_t clock;

namespace {

enum Command : uint8_t {
  kGoIdle = 0,
  kCheckVoltage = 8,
  kSendStatus = 13,
  kSetBlockLength = 16,
  kReadBlock = 17,
  kWriteBlock = 24,
  kInitialise = 41,
  kApplicationPrefix = 55,
  kReadOcr = 58,
  kCheckCrc = 59,
};
constexpr uint8_t kIdle = 0x01, kIllegal = 0x04, kBadAddress = 0x20, kBadParameter = 0x40,
                  kNoAnswer = 0xFF;
constexpr uint8_t kStartToken = 0xFE, kOutOfRangeToken = 0x08, kAccepted = 0x05, kWriteError = 0x0D;
// Well past the specification, as real cards are: Linux has seen 900 ms of busy.
constexpr uint16_t kBusyLimit = 3000, kReadLimit = 600, kStartLimit = 2000;

// The Arduino library's 4 MHz, which shields with resistor dividers are known to bear.
constexpr uint8_t kUncheckedClock = 1;
// At the present clock twice, and then at three slower ones.
constexpr uint8_t kTries = 5;

bool is_ready;
bool is_writing;
bool is_past_end;
// The card has heard the block, and cannot store it.
bool is_refused;

bool wait_while_busy() {
  const Deadline deadline(kBusyLimit), eagerness(3);
  while (spi::receive() != 0xFF) {
    if (deadline.has_passed()) return false;
    if (eagerness.has_passed()) nap();
  }
  return true;
}

// Leaves the card selected, for whatever follows the answer.
uint8_t command(Command index, uint32_t argument) {
  spi::deselect_card();
  spi::select_card();
  // Some cards hold MISO low until they are reset.
  if (spi::receive() != 0xFF && !wait_while_busy() && index != kGoIdle) return kNoAnswer;
  uint8_t crc = 0, byte = 0x40 | index;
  for (uint8_t i = 0; i < 5; i++, byte = argument >> 24, argument <<= 8) {
    spi::transfer(byte);
    crc ^= byte;
    for (uint8_t bit = 0; bit < 8; bit++) {
      const bool carries = crc & 0x80;
      crc <<= 1;
      if (carries) crc ^= 0x12;
    }
  }
  spi::transfer(crc | 1);
  uint8_t answer = kNoAnswer;
  for (uint8_t tries = 16; tries && answer & 0x80; tries--) answer = spi::receive();
  return answer;
}

uint8_t command(Command index) { return command(index, 0); }

uint16_t receive_pair() {
  const uint8_t high = spi::receive();
  return high << 8 | spi::receive();
}

bool has_good_status() { return command(kSendStatus) == 0 && spi::receive() == 0; }

// Clocks out the rest of any block. One that was being written ends in padding, which the card
// rejects for its CRC.
void leave_block() {
  for (uint16_t i = 0; i < 520; i++) spi::receive();
}

bool go_idle() {
  for (uint8_t i = 0; i < 10; i++) spi::deselect_card();
  // A reset of the board can leave the card inside a block, where it would take CMD0 for data.
  spi::select_card();
  leave_block();
  command(kGoIdle);  // This one may have to wait out that block's busy time.
  const Deadline deadline(kStartLimit / 2);
  while (command(kGoIdle) != kIdle) {
    if (deadline.has_passed()) return false;
  }
  return true;
}

bool initialise() {
  if (!go_idle()) return false;
  const bool is_v1 = command(kCheckVoltage, 0x1AA) & kIllegal;
  if (!is_v1) {
    receive_pair();
    if ((receive_pair() & 0xFFF) != 0x1AA) return false;
  }
  const Deadline deadline(kStartLimit);
  do {
    if (deadline.has_passed()) return false;
    command(kApplicationPrefix);
  } while (command(kInitialise, is_v1 ? 0 : 0x40000000) != 0);
  type = Type::kV1;
  if (!is_v1) {
    if (command(kReadOcr) & ~kIdle) return false;
    type = receive_pair() >= 0xC000 ? Type::kSdhc : Type::kV2;
    receive_pair();
  }
  checks_crc = command(kCheckCrc, 1) == 0;
  clock = checks_crc ? spi::kFastest : kUncheckedClock;
  return type == Type::kSdhc || command(kSetBlockLength, Sector::kSize) == 0;
}

bool start_transfer(Command index, uint32_t number) {
  const bool counts_bytes = type != Type::kSdhc;
  is_past_end = counts_bytes && number > UINT32_MAX / Sector::kSize;
  if (is_past_end) return false;
  const uint8_t answer = command(index, counts_bytes ? number * Sector::kSize : number);
  is_past_end = answer != kNoAnswer && answer & (kBadAddress | kBadParameter);
  return answer == 0;
}

bool receive_block(Sector& sector) {
  const Deadline deadline(kReadLimit);
  uint8_t token;
  while ((token = spi::receive()) == 0xFF && !deadline.has_passed()) continue;
  is_past_end = token == kOutOfRangeToken;
  if (token != kStartToken) return false;
  uint16_t crc = 0;
  // Each byte is on the bus while the one before it is added to the CRC.
  uint8_t last = spi::receive();
  for (uint8_t& byte : sector.bytes) {
    SPDR = 0xFF;
    crc = add_to_crc(crc, byte = last);
    spi::wait_for_byte();
    last = SPDR;
  }
  return crc == static_cast<uint16_t>(last << 8 | spi::receive()) || !checks_crc;
}

bool send_block(const Sector& sector) {
  spi::receive();
  spi::transfer(kStartToken);
  uint16_t crc = 0;
  // At 8 MHz the CRC's 15 cycles and the loop's own outlast the 18 of a byte, so nothing waits.
  const bool must_wait = clock != spi::kFastest;
  for (const uint8_t byte : sector.bytes) {
    SPDR = byte;
    crc = add_to_crc(crc, byte);
    if (must_wait) spi::wait_for_byte();
  }
  spi::end_counted_bytes();
  spi::transfer(crc >> 8);
  spi::transfer(crc);
  const uint8_t reply = spi::receive() & 0x1F;
  is_refused = reply == kWriteError;
  return reply == kAccepted;
}

bool release(bool succeeded) {
  spi::deselect_card();
  spi::set_clock(spi::kFastest);
  return succeeded;
}

// A slower clock is kept only if it has helped.
bool transfer(Command index, uint32_t number, Sector& sector) {
  is_past_end = is_refused = false;
  if (!finish_write()) return false;
  const uint8_t first_clock = clock;
  for (uint8_t tries = 0; tries < kTries && !is_refused; tries++) {
    if (tries > 1 && clock < spi::kSlowest) clock++;
    spi::set_clock(clock);
    if (start_transfer(index, number) &&
        (index == kReadBlock ? receive_block(sector) : send_block(sector))) {
      return release(true);
    }
    leave_block();
    // The card may keep the error until its status is read, and the next write would get the blame.
    has_good_status();
  }
  clock = first_clock;
  return release(false);
}

}  // namespace

bool begin() {
  is_writing = false;
  spi::set_clock(spi::kSlowest);  // It may be another card by now.
  return is_ready = release((is_ready && has_good_status()) || initialise());
}

bool was_past_end() { return is_past_end; }

bool read(uint32_t number, Sector& sector) { return transfer(kReadBlock, number, sector); }

bool start_write(uint32_t number, Sector& sector) {
  return is_writing = transfer(kWriteBlock, number, sector);
}

bool finish_write() {
  if (!is_writing) return true;
  is_writing = false;
  spi::set_clock(clock);
  return release(has_good_status());
}

}  // namespace sdcard
