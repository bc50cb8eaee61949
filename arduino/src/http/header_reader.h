// Reads a response's headers a byte at a time. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "http/fields.h"
#include "http/headers.h"

class HeaderReader {
 public:
  // A response that begins a page replaces `page`, and a 206 is compared with it.
  explicit HeaderReader(Representation& page) : fields_(page) { item_.clear(); }

  // Where a redirect's Location goes, trimmed and cut after any `#`. To be called once the status
  // shows a redirect, so that no other response needs the room.
  void keep_location_in(char* text, uint16_t size);

  // kUnfinished, kOk at the end of the final response's headers, or kBadResponse.
  Status take(char c);

  const Headers& headers() const { return fields_.headers; }

 private:
  enum class Part : uint8_t { kVersion, kCode, kLineStart, kName, kValue };

  // Text without the blanks around it, for as long as it fits.
  struct Text {
    void clear();
    void add(char c);
    void trim();

    char* chars;
    uint16_t size;
    uint16_t length;
    bool is_cut;
  };

  bool take_status_line(char c);
  void take_name(char c);
  bool take_value(char c);
  void take_location(char c);
  bool end_item();
  bool end_field();

  Part part_ = Part::kVersion;
  Field field_ = Field::kOther;
  bool is_in_quotes_ = false;
  Text location_ = {};
  // A word of the status line, a field's name, or one item of its value.
  Text item_ = {item_chars_, sizeof item_chars_, 0, false};
  Fields fields_;
  char item_chars_[Validator::kLongest + 1];
};
