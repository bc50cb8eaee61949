#include "http/date.h"

#include "base/words.h"

namespace {

const char kMonths[] PROGMEM = "Jan\0Feb\0Mar\0Apr\0May\0Jun\0Jul\0Aug\0Sep\0Oct\0Nov\0Dec\0";

// `?` stands for any character, and `9` for a digit.
bool has_form(const char* text, const char* form) {
  for (; const char wanted = pgm_read_byte(form++); text++) {
    if (!(wanted == '?' ? *text : wanted == '9' ? is_digit(*text) : *text == wanted)) return false;
  }
  return !*text;
}

uint8_t two_digits(const char* text) { return (text[0] - '0') * 10 + text[1] - '0'; }

}  // namespace

uint32_t rank_of_date(const char* text) {
  if (!has_form(text, PSTR("???, 99 ??? 9999 99:99:99 GMT"))) return 0;
  const char month_name[] = {text[8], text[9], text[10], 0};
  const uint8_t month = find_word(kMonths, month_name);
  const uint16_t years = two_digits(text + 12) * 100 + two_digits(text + 14) - 1970;
  if (month == kNoWord || years >= 130) return 0;
  const uint16_t days = (years * 12 + month) * 31U + two_digits(text + 5) - 1;
  const uint16_t minutes = two_digits(text + 17) * 60 + two_digits(text + 20);
  return (days * uint32_t{24 * 60} + minutes) * 60 + two_digits(text + 23);
}
