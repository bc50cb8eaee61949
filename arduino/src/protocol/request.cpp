#include "protocol/request.h"

#include <string.h>

#include "base/crc.h"
#include "base/words.h"
#include "uart.h"

Request request;

namespace requests {
namespace {

struct NumberField {
  Kind kind;
  char key[sizeof "ATTEMPTS"];
  uint32_t* number;
};

const NumberField kNumberFields[] PROGMEM = {
    {kGet, "IP", &request.get.ip},
    {kGet, "PORT", &request.get.port},
    {kGet, "SOURCE", &request.get.source_port},
    {kGet, "IDLE", &request.get.idle},
    {kGet, "ATTEMPTS", &request.get.attempts},
    {kGet, "TOTAL", &request.get.total},
    {kGet, "STAMP", &request.get.stamp},
    {kGet, "TIME", &request.get.time},
    {kGet, "START", &request.get.start},
    {kRead, "AT", &request.read.offset},
    {kRead, "N", &request.read.length},
    {kSet, "IP", &request.set.addresses.own},
    {kSet, "MASK", &request.set.addresses.mask},
    {kSet, "GATEWAY", &request.set.addresses.gateway},
};

#define FOR_EACH_TEXT_FIELD(ROW) ROW(kMac, "MAC") ROW(kHost, "HOST") ROW(kPath, "PATH")
enum TextField : uint8_t { FOR_EACH_TEXT_FIELD(WORD_ENUMERATOR) };

uint32_t* number_field(uint8_t kind, const char* key) {
  for (const NumberField& field : kNumberFields) {
    if (kind != pgm_read_byte(&field.kind) || strcmp_P(key, field.key) != 0) continue;
    return static_cast<uint32_t*>(pgm_read_ptr(&field.number));
  }
  return nullptr;
}

void set_defaults(GetFields& get) {
  get.port = 80;
  get.idle = 10000;
  get.attempts = 4;
  get.total = 32;
}

constexpr char kEnquiryByte = 0x05;

enum class Part : uint8_t { kBetweenFrames, kId, kKind, kKey, kValue, kChecksum };

class Reader {
 public:
  // True at the end of a sound frame.
  bool take(char c, bool keep_fields);

  Heading heading;

 private:
  void start_frame(bool keep_fields);
  void start_value();
  void take_number(char c);
  void take_text(char c);
  void take_value(char c);
  void end_part();

  Part part;
  uint16_t crc;
  uint16_t hex;
  // Of the word, of a MAC's digits, of an address's dots, or of the digits that an escape needs.
  uint8_t count;
  // Where the value goes: to the number if there is one, else to the TextField.
  uint32_t* number;
  uint8_t text_field;
  char word[10];
} reader;

void Reader::start_frame(bool keep_fields) {
  part = Part::kId;
  crc = 0xFFFF;
  heading.has_fields = keep_fields;
  if (keep_fields) request = {};
}

void Reader::start_value() {
  word[count] = 0;
  count = 0;
  part = Part::kValue;
  if (!heading.has_fields) return;
  text_field = find_word(PSTR(FOR_EACH_TEXT_FIELD(WORD_TEXT)), word);
  number = number_field(heading.kind, word);
  if (number) *number = 0;
}

// A decimal, or a dotted address.
void Reader::take_number(char c) {
  if (c == '.') {
    *number <<= 8;
    count++;
  } else if (count) {
    const uint8_t octet = *number;
    *number = (*number - octet) | static_cast<uint8_t>(octet * 10 + c - '0');
  } else {
    add_decimal(*number, c);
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
  text_field == kHost ? request.url.add_to_host(c) : request.url.add_to_path(c);
}

void Reader::take_value(char c) {
  if (number) {
    take_number(c);
  } else if (text_field == kMac) {
    if (heading.kind == kSet && count < 2 * sizeof request.set.mac)
      request.set.mac[count++ / 2] = hex;
  } else if (text_field != kNoWord) {
    take_text(c);
  }
}

void Reader::end_part() {
  if (part == Part::kId) heading.id = hex;
  if (part == Part::kKind) {
    word[count] = 0;
    heading.kind = find_word(PSTR(FOR_EACH_REQUEST(WORD_TEXT)), word);
    if (heading.has_fields && heading.kind == kGet) set_defaults(request.get);
  }
  part = part == Part::kId ? Part::kKind : Part::kKey;
  count = 0;
}

bool Reader::take(char c, bool keep_fields) {
  if (c == '$') {
    start_frame(keep_fields);
    return false;
  }
  // Also inside a frame, which a host that has gone may have left unfinished.
  if (c == kEnquiryByte) {
    part = Part::kBetweenFrames;
    heading.kind = kEnquiry;
    return true;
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
    start_value();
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
