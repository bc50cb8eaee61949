// The names of Windows-1252 in the WHATWG Encoding Standard.
#pragma once

#include "flash.h"

namespace tagparse {

// Each ends in a NUL, and an empty one ends the list. In a function, so that files share one copy.
inline const char* windows_1252_labels() {
  static const char labels[] PROGMEM =
      "ansi_x3.4-1968\0ascii\0cp1252\0cp819\0csisolatin1\0ibm819\0iso-8859-1\0iso-ir-100\0"
      "iso8859-1\0iso88591\0iso_8859-1\0iso_8859-1:1987\0l1\0latin1\0us-ascii\0windows-1252\0"
      "x-cp1252\0";
  return labels;
}

// The word's place, counted from 1, in such a list in flash; 0 if it is not there.
inline uint8_t place_in(const char* list, const char* word) {
  for (uint8_t place = 1; pgm_read_byte(list); place++) {
    if (strcmp_P(word, list) == 0) return place;
    while (pgm_read_byte(list++)) continue;
  }
  return 0;
}

// `label` is in lower case, with no space or quotes around it.
inline bool names_windows_1252(const char* label) { return place_in(windows_1252_labels(), label); }

}  // namespace tagparse
