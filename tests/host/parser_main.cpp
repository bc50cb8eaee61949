// Runs the firmware's parser over pages from standard input, one command a line:
//   begin utf-8 | begin windows-1252 | begin from-page
//   feed HEX    one span
//   finish      prints the page's codes as a line of hex
// Parsers with buffers of several sizes take turns at each span, and must agree.
#include <algorithm>
#include <cassert>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

#include "tagparse.h"

using Bytes = std::vector<uint8_t>;

struct Reader {
  explicit Reader(size_t buffer_size) : buffer(buffer_size) {}

  static void keep(void* context, const uint8_t* codes, size_t length) {
    Reader& reader = *static_cast<Reader*>(context);
    reader.codes.insert(reader.codes.end(), codes, codes + length);
    std::fill(reader.buffer.begin(), reader.buffer.end(), 0);
  }

  Bytes buffer, codes;
  tagparse::Parser parser;
};

int main() {
  Reader readers[] = {Reader(512), Reader(1), Reader(3), Reader(258)};
  for (std::string line; std::getline(std::cin, line);) {
    const bool is_feed = line.compare(0, 5, "feed ") == 0;
    // Exactly as large as the span, so that ASan sees any access outside it.
    Bytes span(is_feed ? (line.size() - 5) / 2 : 0);
    for (size_t i = 0; i < span.size(); i++)
      span[i] = std::stoi(line.substr(5 + 2 * i, 2), nullptr, 16);
    for (Reader& reader : readers) {
      if (is_feed) {
        reader.parser.feed(span.data(), span.size());
      } else if (line == "finish") {
        reader.parser.finish();
        assert(reader.codes == readers[0].codes);
      } else {
        using tagparse::Charset;
        reader.codes.clear();
        reader.parser.begin({reader.buffer.data(), reader.buffer.size(), Reader::keep, &reader},
                            line == "begin utf-8"       ? Charset::kUtf8
                            : line == "begin from-page" ? Charset::kFromPage
                                                        : Charset::kWindows1252);
      }
    }
    if (line != "finish") continue;
    for (const uint8_t code : readers[0].codes) printf("%02x", code);
    puts(readers[0].parser.has_invalid_utf8() ? " invalid" : "");
    fflush(stdout);
  }
}
