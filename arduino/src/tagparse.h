// Turns a stream of HTML into one-byte tag codes. docs/parser.md is the manual.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tagcodes.h"
#include "tagparse/labels.h"
#include "tagparse/sink.h"
#include "tagparse/state.h"

namespace tagparse {

class Parser {
 public:
  // Starts a page, and must come first. The sink is copied; its buffer must outlive the page.
  void begin(const Sink& sink, Charset charset = Charset::kUtf8);

  // Reads the page's next bytes. The codes never depend on how the page is cut into pieces.
  void feed(const uint8_t* data, size_t length) {
    for (; length > kLongestSpan; data += kLongestSpan, length -= kLongestSpan) {
      feed_span(data, kLongestSpan);
    }
    feed_span(data, length);
  }
  void feed(const char* text, size_t length) {
    feed(reinterpret_cast<const uint8_t*>(text), length);
  }

  // Hands the sink the codes that are ready, though its buffer is not full.
  void flush();

  // Ends the page, and hands the sink all that is left.
  void finish();

  // Whether a byte of the text or of a link was not UTF-8, in a page that is read as such;
  // or was read as UTF-8 before a <meta> named Windows-1252.
  bool has_invalid_utf8() const { return state_.has_invalid_utf8; }

 private:
  static constexpr uint8_t kLongestSpan = 255;

  void feed_span(const uint8_t* data, uint8_t length);

  State state_;
};

}  // namespace tagparse
