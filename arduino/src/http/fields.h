// The header fields that the board heeds, and what each means. It compiles on the host too.
#pragma once

#include <stdint.h>

#include "base/words.h"
#include "http/headers.h"

// The lists come first: their items are in lower case and end at a comma or a semicolon.
#define FOR_EACH_FIELD(ROW)                 \
  ROW(kLength, "content-length")            \
  ROW(kRange, "content-range")              \
  ROW(kType, "content-type")                \
  ROW(kContentCoding, "content-encoding")   \
  ROW(kTransferCoding, "transfer-encoding") \
  ROW(kEtag, "etag")                        \
  ROW(kLastModified, "last-modified")       \
  ROW(kDate, "date")                        \
  ROW(kLocation, "location")

enum class Field : uint8_t { FOR_EACH_FIELD(WORD_ENUMERATOR) kOther = kNoWord };

inline bool is_list(Field field) { return field <= Field::kTransferCoding; }

// `name` is in lower case.
Field field_named(const char* name);

class Fields {
 public:
  explicit Fields(Representation& page) : page_(page) {}

  void begin(uint16_t status);
  // A value, or one item of a list. False if it makes the response invalid.
  bool take(Field field, const char* value, bool is_cut);
  void end();

  Headers headers = {};

 private:
  bool take_length(const char* value);
  void take_range(const char* value);
  void take_parameter(const char* value);
  void take_validator(Field field, const char* value);

  Representation& page_;
  bool has_etag_ = false;
  // As rank_of_date() gives them; 0 for none.
  uint32_t modified_at_ = 0, sent_at_ = 0;
};
