// A response's body, freed from its framing. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "base/status.h"

namespace http_body {

enum class Framing : uint8_t { kLength, kChunked, kUntilClose };

class Reader {
 public:
  void begin(Framing framing, uint32_t length);
  // kUnfinished, kOk once the body is complete, or kBadResponse. The span may be empty.
  // Calls `deliver(data, length)` with the body's bytes.
  template <typename Deliver>
  Status feed(const uint8_t* data, uint8_t length, Deliver deliver);
  // What a FIN means now: kUnverified or kCut.
  Status end_of_stream() const;

 private:
  enum class Part : uint8_t { kData, kDataEnd, kSizeStart, kSize, kExtension };

  Status take_chunk_framing(uint8_t c);

  Framing framing;
  Part part;
  // Of the body, or of the chunk.
  uint32_t left;
};

template <typename Deliver>
Status Reader::feed(const uint8_t* data, uint8_t length, Deliver deliver) {
  for (;;) {
    if (framing == Framing::kLength && !left) return Status::kOk;
    if (!length) return Status::kUnfinished;
    uint8_t count = 1;
    if (part == Part::kData) {
      count = framing != Framing::kUntilClose && left < length ? left : length;
      deliver(data, count);
      left -= count;
      if (framing == Framing::kChunked && !left) part = Part::kDataEnd;
    } else {
      const Status status = take_chunk_framing(*data);
      if (status != Status::kUnfinished) return status;
    }
    data += count;
    length -= count;
  }
}

}  // namespace http_body
