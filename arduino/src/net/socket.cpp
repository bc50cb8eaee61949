#include "net/socket.h"

#include "base/waiting.h"
#include "net/wiznet.h"

namespace socket {
namespace {

using namespace wiznet;

enum Command : uint8_t {
  kOpen = 0x01,
  kConnect = 0x04,
  kDisconnect = 0x08,
  kClose = 0x10,
  kSend = 0x20,
  kReceive = 0x40,
};
enum State : uint8_t {
  kClosed = 0x00,
  kInit = 0x13,
  kEstablished = 0x17,
  kCloseWait = 0x1C,
  kUdp = 0x22,
};
constexpr uint8_t kTimedOut = 0x08, kSent = 0x10;
constexpr uint16_t kCommandLimit = 100, kLingerLimit = 250;
// Often enough to keep the window open, and seldom enough to cost nothing.
constexpr uint16_t kFreeEvery = 2048;

uint16_t tx_pointer;

// The receive ring. Bytes that have been read take up room until the chip is told of them.
uint16_t rx_pointer, unread, unfreed;

bool wait_for(Register address, uint8_t value, uint16_t limit = kCommandLimit) {
  const Deadline deadline(limit);
  while (read(address) != value) {
    if (deadline.has_passed()) return false;
  }
  return true;
}

bool command(Command command) {
  write(kCommand, command);
  return wait_for(kCommand, 0);
}

// A size can change between its two bytes, and in a stream of tiny packets it never settles. It
// only grows and its high byte is read first, so even a torn reading is never too large.
uint16_t read_size(Register address) {
  uint16_t size = read16(address);
  for (uint8_t tries = 8; tries; tries--) {
    const uint16_t before = size;
    size = read16(address);
    if (size == before) break;
  }
  return size;
}

bool free_what_was_read() {
  if (!unfreed) return true;  // RECV for nothing corrupts a real chip's window.
  unfreed = 0;
  write16(kRxRead, rx_pointer);
  return command(kReceive);
}

}  // namespace

bool open(Protocol protocol, uint16_t source_port, uint32_t peer, uint16_t peer_port) {
  write(kSocketMode, static_cast<uint8_t>(protocol));
  write16(kSourcePort, source_port);
  write(kFlags, 0xFF);
  if (!command(kOpen) || !wait_for(kState, protocol == Protocol::kTcp ? kInit : kUdp)) return false;
  write32(kPeerAddress, peer);
  write16(kPeerPort, peer_port);
  return true;
}

bool start_connecting() { return command(kConnect); }

Status connection() {
  const uint8_t state = read(kState);
  if (state == kEstablished || state == kCloseWait) return Status::kOk;
  if (state != kClosed) return Status::kUnfinished;
  return read(kFlags) & kTimedOut ? Status::kUnreachable : Status::kRefused;
}

bool start_message() {
  // Connecting sets the pointers afresh.
  tx_pointer = read16(kTxWrite);
  rx_pointer = read16(kRxRead);
  unread = unfreed = 0;
  const uint16_t room = read_size(kTxFree);
  return room >= 1024 && room <= kTxSize;
}

bool start_next_message() {
  const bool is_sent = read(kFlags) & kSent;
  write(kFlags, kSent);
  return is_sent;
}

void put(uint8_t byte) { write_tx(tx_pointer++, byte); }

// It does not wait for SEND_OK, which an erratum withholds.
bool send() {
  write16(kTxWrite, tx_pointer);
  return command(kSend);
}

Status receive(uint8_t* data, uint8_t& length) {
  const uint8_t wanted = length;
  length = 0;
  if ((!unread || unfreed >= kFreeEvery) && !free_what_was_read()) return Status::kChipFault;
  if (!unread) {
    // The state first: data and FIN could both arrive between the two reads.
    const uint8_t state = read(kState);
    if (state == kClosed) return Status::kCut;
    unread = read_size(kRxHeld);
    if (!unread) return state == kCloseWait ? Status::kOk : Status::kUnfinished;
  }
  const bool is_possible = unread <= kRxSize;
  const uint8_t count = unread < wanted ? unread : wanted;
  read_rx(rx_pointer, data, count);
  // Whether the ring and its size outlive a reset is unknown, so neither is trusted after one.
  if (read(kState) == kClosed) return Status::kCut;
  if (!is_possible) return Status::kChipFault;
  rx_pointer += count;
  unread -= count;
  unfreed += count;
  length = count;
  return Status::kUnfinished;
}

void close() {
  if (connection() == Status::kOk && command(kDisconnect)) wait_for(kState, kClosed, kLingerLimit);
  command(kClose);
  wait_for(kState, kClosed);
}

}  // namespace socket
