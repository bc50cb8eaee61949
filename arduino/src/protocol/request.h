// The host's frames (docs/protocol.md), read as they arrive.
#pragma once

#include <stdint.h>

#include "base/words.h"
#include "http/url.h"
#include "net/wiznet.h"

struct GetFields {
  uint32_t ip, port, source_port, idle, attempts, total, stamp, time, start;
};

struct ReadFields {
  uint32_t offset, length;
};

struct SetFields {
  wiznet::Addresses addresses;
  uint8_t mac[6];
};

struct Request {
  // Only those of the request's kind hold anything.
  union {
    GetFields get;
    ReadFields read;
    SetFields set;
  };
  // GET's HOST and PATH.
  Url url;
};

// The fields of the last frame that was read with `keep_fields`.
extern Request request;

namespace requests {

#define FOR_EACH_REQUEST(ROW) \
  ROW(kGet, "GET")            \
  ROW(kRead, "READ") ROW(kSet, "SET") ROW(kCard, "CARD") ROW(kAbort, "ABORT") ROW(kAgain, "AGAIN")

// kEnquiry is no frame, but the one byte ENQ.
enum Kind : uint8_t { FOR_EACH_REQUEST(WORD_ENUMERATOR) kEnquiry };

struct Heading {
  uint16_t id;
  uint8_t kind;  // kNoWord for an unknown one.
  bool has_fields;
};

// Takes in what has arrived, and returns the heading once a sound frame is complete.
const Heading* poll(bool keep_fields);

}  // namespace requests
