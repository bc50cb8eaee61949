// The page on its way through the parser to the card.
#pragma once

#include <stdint.h>

#include "http/headers.h"
#include "storage/page_writer.h"
#include "tagparse.h"

struct Page {
  // Starts the page, or starts it over.
  void begin();
  // The headers named no charset, and what was read as UTF-8 was not.
  bool is_not_utf8() const {
    return representation.charset.kind == NamedCharset::Kind::kNone && parser.has_invalid_utf8();
  }

  PageWriter writer;
  tagparse::Parser parser;
  Representation representation;
};
