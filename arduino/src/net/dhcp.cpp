// Messages pass to and from the chip a byte at a time, so they may have any length.
#include "net/dhcp.h"

#include "base/waiting.h"
#include "net/link.h"
#include "net/socket.h"
#include "net/wiznet.h"

namespace dhcp {
namespace {

enum Type : uint8_t { kNothing = 0, kDiscover = 1, kOffer = 2, kRequest = 3, kAck = 5, kNak = 6 };
enum Option : uint8_t {
  kPad = 0,
  kMask = 1,
  kRouter = 3,
  kWantedAddress = 50,
  kLeaseTime = 51,
  kType = 53,
  kServer = 54,
  kParameters = 55,
  kEnd = 255,
};
constexpr uint8_t kFromClient = 1, kFromServer = 2, kEthernet = 1, kMacSize = 6;
constexpr uint16_t kIdAt = 4, kFlagsAt = 10, kOfferAt = 16, kMacAt = 28, kCookieAt = 236,
                   kOptionsAt = 240;
constexpr uint16_t kLeastMessageSize = 300;
// A switch with spanning tree blocks a new link for 30 s, and a server may spend seconds pinging an
// address before it offers it. All tries have one id, so the answer to an earlier one counts too.
constexpr uint8_t kTriesForOffer = 12, kTriesInAll = 20;
constexpr uint16_t kWaitInMs = 4000;
// In seconds. Half of this still fits the clock's milliseconds.
constexpr uint32_t kLongestLease = 4000000;

// The magic cookie, what we want to know, and the start of the option for the message's type.
const uint8_t kFirstOptions[] PROGMEM = {99, 130, 83, 99, kParameters, 2, kMask, kRouter, kType, 1};

uint32_t leased_at;
// In milliseconds.
uint32_t renew_after;
bool has_lease;

struct Reply {
  uint8_t type;
  wiznet::Addresses addresses;
  uint32_t server;
  uint32_t seconds;
};

// In the message that is being sent or received.
uint16_t cursor, message_length;
Deadline deadline;

void put(uint8_t byte) {
  socket::put(byte);
  cursor++;
}

void put_number(uint32_t number) {
  for (uint8_t i = 0; i < sizeof number; i++, number <<= 8) put(number >> 24);
}

void put_option(Option option, uint32_t value) {
  put(option);
  put(sizeof value);
  put_number(value);
}

void pad_to(uint16_t position) {
  while (cursor < position) put(0);
}

// The socket stays open if it can, or a slow server's answer could find it closed.
bool start_message(bool is_first) {
  if (!is_first && socket::start_next_message()) return true;
  socket::close();
  return socket::open(socket::Protocol::kUdp, 68, 0xFFFFFFFF, 67) && socket::start_message();
}

// A DHCPDISCOVER, or with an offer the DHCPREQUEST for it.
bool send(const uint32_t& id, const Reply& accepted) {
  cursor = 0;
  put(kFromClient);
  put(kEthernet);
  put(kMacSize);
  pad_to(kIdAt);
  put_number(id);
  pad_to(kFlagsAt);
  put(0x80);  // Without an address, the chip hears only broadcasts.
  pad_to(kMacAt);
  for (uint8_t i = 0; i < kMacSize; i++) put(wiznet::read(wiznet::kMac + i));
  pad_to(kCookieAt);
  for (const uint8_t& byte : kFirstOptions) put(pgm_read_byte(&byte));
  put(accepted.type == kOffer ? kRequest : kDiscover);
  if (accepted.type == kOffer) {
    put_option(kWantedAddress, accepted.addresses.own);
    put_option(kServer, accepted.server);
  }
  put(kEnd);
  pad_to(kLeastMessageSize);
  return socket::send();
}

// kEnd past the message's end, or the deadline.
uint8_t take() {
  while (cursor < message_length) {
    uint8_t byte, count = 1;
    socket::receive(&byte, count);
    if (count) {
      cursor++;
      return byte;
    }
    if (deadline.has_passed()) message_length = 0;
    nap();
  }
  return kEnd;
}

void take_number(uint32_t& number) {
  for (uint8_t i = 0; i < sizeof number; i++) number = number << 8 | take();
}

void skip_to(uint16_t position) {
  while (cursor < position && cursor < message_length) take();
}

void read_options(Reply& reply) {
  for (uint8_t option; (option = take()) != kEnd;) {
    if (option == kPad) continue;
    const uint8_t length = take();
    const uint16_t end = cursor + length;
    uint32_t* field = nullptr;
    if (option == kType) reply.type = take();
    if (option == kMask) field = &reply.addresses.mask;
    if (option == kRouter) field = &reply.addresses.gateway;
    if (option == kServer) field = &reply.server;
    if (option == kLeaseTime) field = &reply.seconds;
    if (field && length >= sizeof *field) take_number(*field);
    skip_to(end);
  }
}

// Adds the next datagram's contents to `reply`, whose type is kNothing unless it answers us.
void receive(const uint32_t& our_id, Reply& reply) {
  // The chip puts 8 bytes before each, the last two its length.
  cursor = 0;
  message_length = 8;
  skip_to(6);
  const uint8_t high = take(), low = take();
  if (message_length) message_length = high << 8 | low;
  cursor = 0;

  reply.type = kNothing;
  const bool is_from_server = take() == kFromServer;
  uint32_t id = 0;
  skip_to(kIdAt);
  take_number(id);
  if (is_from_server && id == our_id) {
    skip_to(kOfferAt);
    take_number(reply.addresses.own);
    skip_to(kOptionsAt);
    read_options(reply);
  }
  skip_to(message_length);
}

// `accepted` is the offer, and then the ACK.
bool negotiate(Reply& accepted) {
  const uint32_t id = micros() << 16 | wiznet::read16(wiznet::kMac + 4);
  accepted = {};
  for (uint8_t tries = 0; tries < (accepted.type ? kTriesInAll : kTriesForOffer); tries++) {
    deadline = Deadline(kWaitInMs);
    for (bool is_waiting = start_message(tries == 0) && send(id, accepted);
         is_waiting && !deadline.has_passed();) {
      Reply reply = accepted;
      receive(id, reply);
      const bool has_offer = accepted.type == kOffer;
      is_waiting = has_offer ? reply.type != kAck && reply.type != kNak : reply.type != kOffer;
      if (!is_waiting) accepted = reply;
    }
    if (accepted.type == kAck) return true;
  }
  return false;
}

}  // namespace

bool lease() {
  wiznet::set_addresses({});
  Reply ack;
  const bool is_leased = negotiate(ack);
  socket::close();
  if (!is_leased) return false;
  wiznet::set_addresses(ack.addresses);
  network_link::confirm();
  leased_at = millis();
  const uint32_t seconds = ack.seconds;
  renew_after = (seconds && seconds < kLongestLease ? seconds : kLongestLease) * 500;
  return has_lease = true;
}

void forget_lease() { has_lease = false; }

bool renew_if_due() { return !has_lease || millis() - leased_at < renew_after || lease(); }

}  // namespace dhcp
