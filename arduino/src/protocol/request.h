// The host's frames (docs/protocol.md), read as they arrive.
#pragma once

#include <stdint.h>

#include "page_reader.h"
#include "url.h"
#include "wiznet.h"

struct Request {
  enum Kind : uint8_t { kGet, kRead, kSet, kCard, kAbort, kAgain };
  enum GetNumber : uint8_t {
    kStamp,
    kTime,
    kStart,
    kSource,
    kPeer,
    kPort,
    kIdle,
    kAttempts,
    kTotal
  };
  static constexpr uint8_t kNumbers = kTotal + 1;

  // A key's place in its kind's list is its number's place here.
  union {
    uint32_t numbers[kNumbers];
    struct {
      wiznet::Addresses addresses;
      uint8_t mac[6];
    } set;
    page_reader::Range range;
  };
  Url url;
};

// The fields of the last frame that was read with `keep_fields`.
extern Request request;

namespace requests {

struct Heading {
  uint16_t id;
  uint8_t kind;
  bool has_fields;
};

// Takes in what has arrived, and returns the heading once a sound frame is complete.
const Heading* poll(bool keep_fields);

}  // namespace requests
