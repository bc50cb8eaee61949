// The shared parser. It has a file of its own, so that only its users must define code_sink.
#include "code_sink.h"
#include "sector.h"
#include "tagparse.h"

namespace tagparse {
namespace {

Parser parser;
uint8_t buffer[16];
bool is_begun;

void copy_to_sector(void*, const uint8_t* codes, size_t length) {
  while (length--) {
    *code_sink::next++ = *codes++;
    if (code_sink::next == sector + sizeof sector) code_sink::drain();
  }
}

}  // namespace

void begin(Charset charset) {
  parser.begin({buffer, sizeof buffer, copy_to_sector, nullptr}, charset);
  is_begun = true;
}

void feed(const uint8_t* data, size_t length) {
  if (!is_begun) begin(Charset::kUtf8);
  parser.feed(data, length);
  parser.flush();
}

void finish() { parser.finish(); }

}  // namespace tagparse
