#include "http_body.h"

#include "words.h"

namespace http_body {
namespace {

enum class Part : uint8_t { kData, kDataEnd, kSizeStart, kSize, kExtension };

Framing framing;

struct Position {
  void begin(uint32_t length);
  Status take_chunk_framing(uint8_t c);
  Status feed(const uint8_t* data, uint8_t length);

  Part part;
  // Of the body, or of the chunk.
  uint32_t left;
} position;

Status Position::take_chunk_framing(uint8_t c) {
  const uint8_t digit = hex_value(c);
  if (c == '\r') return Status::kUnfinished;
  if (part == Part::kDataEnd) {
    if (c != '\n') return Status::kBadResponse;
    part = Part::kSizeStart;
  } else if (part != Part::kExtension && digit < 16) {
    if (left >> 28) return Status::kBadResponse;
    left = left << 4 | digit;
    part = Part::kSize;
  } else if (part == Part::kSizeStart) {
    return Status::kBadResponse;
  } else if (c == '\n') {
    // The last chunk completes the body: trailers say nothing that the board needs.
    if (!left) return Status::kOk;
    part = Part::kData;
  } else if (part == Part::kExtension || c == ';' || c == ' ' || c == '\t') {
    part = Part::kExtension;
  } else {
    return Status::kBadResponse;
  }
  return Status::kUnfinished;
}

void Position::begin(uint32_t length) {
  part = framing == Framing::kChunked ? Part::kSizeStart : Part::kData;
  left = framing == Framing::kLength ? length : 0;
}

OUT_OF_LINE Status Position::feed(const uint8_t* data, uint8_t length) {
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

}  // namespace

void begin(Framing new_framing, uint32_t length) {
  framing = new_framing;
  position.begin(length);
}

Status feed(const uint8_t* data, uint8_t length) { return position.feed(data, length); }

Status end_of_stream() {
  return framing == Framing::kUntilClose ? Status::kUnverified : Status::kCut;
}

}  // namespace http_body
