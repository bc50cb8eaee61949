#include "request.h"

#include <string.h>

#include "crc.h"
#include "uart.h"
#include "words.h"

Request request;

namespace requests {
namespace {

const char kKinds[] PROGMEM = "GET\0READ\0SET\0CARD\0ABORT\0AGAIN\0";
const char kGetKeys[] PROGMEM =
    "STAMP\0TIME\0START\0SOURCE\0IP\0PORT\0IDLE\0ATTEMPTS\0TOTAL\0HOST\0PATH\0";
const char kReadKeys[] PROGMEM = "AT\0N\0";
const char kSetKeys[] PROGMEM = "IP\0MASK\0GATEWAY\0MAC\0";
// Of PORT, IDLE, ATTEMPTS and TOTAL.
const uint32_t kDefaults[] PROGMEM = {80, 10000, 4, 32};
// MAC is among SET's keys, and the others among GET's.
enum TextKey : uint8_t { kMac = 3, kHost = Request::kNumbers, kPath };

enum class Part : uint8_t { kBetweenFrames, kId, kKind, kKey, kValue, kChecksum };

class Reader {
 public:
  // True at the end of a sound frame.
  bool take(char c, bool keep_fields);

  Heading heading;

 private:
  void start_frame(bool keep_fields);
  uint8_t look_up(const char* list);
  const char* keys() const;
  void take_number(char c);
  void take_text(char c);
  void take_value(char c);
  void end_part();

  Part part;
  uint16_t crc;
  uint16_t hex;
  // Of the word, of a MAC's digits, of an address's dots, or of the digits that an escape needs.
  uint8_t count;
  uint8_t key;
  char word[10];
} reader;

void Reader::start_frame(bool keep_fields) {
  part = Part::kId;
  crc = 0xFFFF;
  heading.has_fields = keep_fields;
  if (!keep_fields) return;
  memset(&request, 0, sizeof request);
  memcpy_P(&request.numbers[Request::kPort], kDefaults, sizeof kDefaults);
}

uint8_t Reader::look_up(const char* list) {
  word[count] = 0;
  count = 0;
  return find_word(list, word);
}

const char* Reader::keys() const {
  if (heading.kind == Request::kRead) return kReadKeys;
  return heading.kind == Request::kSet ? kSetKeys : kGetKeys;
}

void Reader::take_number(char c) {
  uint32_t& number = request.numbers[key];
  uint8_t& last_octet = *reinterpret_cast<uint8_t*>(&number);
  if (c == '.') {
    number <<= 8;
    count++;
  } else if (count) {
    last_octet = last_octet * 10 + c - '0';
  } else {
    add_decimal(number, c);
  }
}

void Reader::take_text(char c) {
  if (count == 1) {
    count = 0;
    c = hex;
  } else if (count || c == '%') {
    count = count ? 1 : 2;
    return;
  }
  key == kHost ? request.url.add_to_host(c) : request.url.add_to_path(c);
}

void Reader::take_value(char c) {
  if (heading.kind == Request::kSet && key == kMac) {
    if (count < 2 * sizeof request.set.mac) request.set.mac[count++ / 2] = hex;
  } else if (key < Request::kNumbers) {
    take_number(c);
  } else if (key != kNoWord) {
    take_text(c);
  }
}

void Reader::end_part() {
  if (part == Part::kId) heading.id = hex;
  if (part == Part::kKind) heading.kind = look_up(kKinds);
  part = part == Part::kId ? Part::kKind : Part::kKey;
  count = 0;
}

OUT_OF_LINE bool Reader::take(char c, bool keep_fields) {
  if (c == '$') {
    start_frame(keep_fields);
    return false;
  }
  if (part == Part::kBetweenFrames) return false;
  const uint8_t digit = hex_value(c);
  if (digit < 16) hex = hex << 4 | digit;
  if (part == Part::kChecksum) {
    if (c != '\n') return false;
    part = Part::kBetweenFrames;
    return hex == crc;
  }
  if (c != '*') crc = add_to_crc(crc, c);
  if (c == ',' || c == '*') {
    end_part();
    if (c == '*') part = Part::kChecksum;
  } else if (part == Part::kValue) {
    if (heading.has_fields) take_value(c);
  } else if (part == Part::kKey && c == '=') {
    key = look_up(keys());
    part = Part::kValue;
    if (heading.has_fields && key < Request::kNumbers) request.numbers[key] = 0;
  } else if (count < sizeof word - 1) {
    word[count++] = c;
  }
  return false;
}

}  // namespace

const Heading* poll(bool keep_fields) {
  for (int16_t c; (c = uart::read()) >= 0;) {
    if (reader.take(c, keep_fields)) return &reader.heading;
  }
  return nullptr;
}

}  // namespace requests
