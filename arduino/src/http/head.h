// A response's status line and headers, read a byte at a time. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "status.h"
#include "url.h"

namespace http_head {

constexpr uint8_t kLocationSize = Url::kLongest + sizeof "http://";

struct Head {
  uint16_t status;
  bool is_redirect;
  bool has_length;
  bool is_chunked;
  bool is_compressed;
  bool is_windows_1252;
  bool location_is_too_long;
  // Of a 206: whether it has the ETag of the 200 before it.
  bool has_same_etag;
  uint32_t length;
  // Content-Range: first byte, last byte, whole length.
  uint8_t range_numbers;
  uint32_t range[3];
};

// The strong ETag of the last 200; empty if it had none, or one too long to keep.
extern char etag[48];

class Reader {
 public:
  // A redirect's Location goes to `location`, which has kLocationSize bytes. It is not touched
  // by any other response.
  void begin(char* location);
  // kUnfinished, kOk at the end of the final response's head, or kBadResponse.
  Status take(char c);

  Head head;

 private:
  enum class Part : uint8_t { kVersion, kCode, kLineStart, kName, kValue };

  void add_to_word(char c);
  void clear_word();
  bool read_word_as_number();
  bool end_word();
  bool separates_words(char c) const;
  void keep(char* text, uint8_t size, char c);
  void take_etag(char c);
  bool take_value(char c);
  Status take_status_line(char c);

  Part part;
  uint8_t header;
  uint8_t previous_value;
  char* location_text;
  // Of the ETag or the Location.
  uint8_t text_length;
  bool text_is_lost;
  uint32_t number;
  uint8_t word_length;
  // A header's name, or one word of its value, in lower case. Longer ones match nothing.
  char word[19];
};

}  // namespace http_head
