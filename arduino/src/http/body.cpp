#include "http/body.h"

#include "base/words.h"

namespace http_body {

Status Reader::take_chunk_framing(uint8_t c) {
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

void Reader::begin(Framing new_framing, uint32_t length) {
  framing = new_framing;
  part = framing == Framing::kChunked ? Part::kSizeStart : Part::kData;
  left = framing == Framing::kLength ? length : 0;
}

Status Reader::end_of_stream() const {
  return framing == Framing::kUntilClose ? Status::kUnverified : Status::kCut;
}

}  // namespace http_body
