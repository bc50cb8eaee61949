#include "dhcp.h"

#include <string.h>

#include "sector.h"
#include "socket.h"
#include "waiting.h"
#include "wiznet.h"

namespace dhcp {
namespace {

enum Type : uint8_t { kDiscover = 1, kOffer = 2, kRequest = 3, kAck = 5 };
enum Option : uint8_t {
  kMask = 1,
  kRouter = 3,
  kWantedAddress = 50,
  kLeaseTime = 51,
  kType = 53,
  kServer = 54,
  kParameters = 55,
  kEnd = 255,
};
constexpr uint16_t kIdAt = 4, kFlagsAt = 10, kOfferAt = 16, kMacAt = 28, kCookieAt = 236;
constexpr uint16_t kOptionsAt = 240, kMessageSize = 300;
// A switch with spanning tree blocks a new link for 30 s, and a server may spend 3 s pinging an
// address before it offers it.
constexpr uint8_t kTries = 10;
constexpr uint16_t kAnswerLimit = 4000;
// Half of this still fits the clock's milliseconds.
constexpr uint32_t kLongestLease = 4000000;

// The magic cookie, the type and what we want to know; in a request also the offer that we take.
// clang-format off
const uint8_t kOptions[] PROGMEM = {
    99, 130, 83, 99,
    kType, 1, 0,
    kParameters, 2, kMask, kRouter,
    kWantedAddress, 4, 0, 0, 0, 0,
    kServer, 4, 0, 0, 0, 0,
    kEnd,
};
// clang-format on
constexpr uint16_t kTypeAt = kCookieAt + 6, kWantedAt = kTypeAt + 7, kServerAt = kWantedAt + 6;

uint32_t leased_at;
// In milliseconds.
uint32_t renew_after;
bool has_lease;

// Copies four bytes between the network's order and ours.
void copy_reversed(void* to, const void* from) {
  uint8_t* next = static_cast<uint8_t*>(to);
  for (uint8_t left = 4; left;) *next++ = static_cast<const uint8_t*>(from)[--left];
}

// Keeps what fits in `sector`.
bool receive(uint16_t length, const Deadline deadline) {
  memset(sector, kEnd, sizeof sector);
  for (uint16_t i = 0; i < length;) {
    uint8_t byte, count = 1;
    socket::receive(&byte, count);
    if (count) {
      if (i < sizeof sector) sector[i] = byte;
      i++;
    } else {
      nap();
    }
    if (deadline.has_passed()) return false;
  }
  return true;
}

struct Negotiation {
  bool send(Type type) const;
  uint8_t read_options();
  bool exchange(Type question, Type wanted);

  wiznet::Addresses addresses;
  uint32_t server;
  uint32_t seconds;
  uint16_t id[2];
};

bool Negotiation::send(Type type) const {
  memset(sector, 0, kMessageSize);
  sector[0] = sector[1] = 1;  // A request, with an Ethernet address of 6 bytes.
  sector[2] = 6;
  memcpy(sector + kIdAt, id, sizeof id);
  sector[kFlagsAt] = 0x80;  // Without an address, the chip hears only broadcasts.
  for (uint8_t i = 0; i < 6; i++) sector[kMacAt + i] = wiznet::read(wiznet::kMac + i);
  memcpy_P(sector + kCookieAt, kOptions,
           type == kRequest ? sizeof kOptions : kWantedAt - 2 - kCookieAt);
  sector[kTypeAt] = type;
  if (type == kRequest) {
    copy_reversed(sector + kWantedAt, &addresses.own);
    copy_reversed(sector + kServerAt, &server);
  } else {
    sector[kWantedAt - 2] = kEnd;
  }
  if (!socket::open(socket::Protocol::kUdp, 68, 0xFFFFFFFF, 67) || !socket::start_message()) {
    return false;
  }
  for (uint16_t i = 0; i < kMessageSize; i++) socket::put(sector[i]);
  return socket::send();
}

// Returns the message's type.
uint8_t Negotiation::read_options() {
  uint8_t type = 0;
  copy_reversed(&addresses.own, sector + kOfferAt);
  const uint8_t* at = sector + kOptionsAt;
  for (; at < sector + sizeof sector - 6 && *at != kEnd; at += *at ? 2 + at[1] : 1) {
    const uint8_t option = *at;
    uint32_t* field = nullptr;
    if (option == kType) type = at[2];
    if (option == kMask) field = &addresses.mask;
    if (option == kRouter) field = &addresses.gateway;
    if (option == kServer) field = &server;
    if (option == kLeaseTime) field = &seconds;
    if (field) copy_reversed(field, at + 2);
  }
  return type;
}

bool Negotiation::exchange(Type question, Type wanted) {
  const Deadline deadline(kAnswerLimit);
  bool is_answered = false;
  if (send(question)) {
    // The chip puts 8 bytes before each datagram, the last two its length.
    while (!is_answered && receive(8, deadline) && receive(sector[6] << 8 | sector[7], deadline)) {
      is_answered =
          sector[0] == 2 && memcmp(sector + kIdAt, id, sizeof id) == 0 && read_options() == wanted;
    }
  }
  socket::close();
  return is_answered;
}

}  // namespace

bool lease() {
  for (uint8_t tries = 0; tries < kTries; tries++) {
    Negotiation offer = {};
    wiznet::set_addresses(offer.addresses);
    offer.id[0] = wiznet::read16(wiznet::kMac + 4);
    offer.id[1] = micros();
    if (offer.exchange(kDiscover, kOffer) && offer.exchange(kRequest, kAck)) {
      wiznet::set_addresses(offer.addresses);
      leased_at = now();
      renew_after = (offer.seconds - 1 < kLongestLease ? offer.seconds : kLongestLease) * 500;
      return has_lease = true;
    }
  }
  return false;
}

void forget_lease() { has_lease = false; }

bool renew_if_due() { return !has_lease || since(leased_at) < renew_after || lease(); }

}  // namespace dhcp
