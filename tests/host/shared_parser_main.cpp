// As parser_main.cpp, through tagparse::begin(), feed() and finish(), and code_sink.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "code_sink.h"
#include "sector.h"
#include "tagparse.h"

uint8_t sector[512];

namespace {

void require(bool condition, const char* complaint) {
  if (condition) return;
  fprintf(stderr, "%s\n", complaint);
  exit(1);
}

// Printing before the page has ended could fill the pipe while the caller is still writing.
std::vector<uint8_t> codes;

void keep_sector() {
  codes.insert(codes.end(), sector, code_sink::next);
  code_sink::next = sector;
}

void print_codes() {
  keep_sector();
  for (const uint8_t code : codes) printf("%02x", code);
  putchar('\n');
  fflush(stdout);
  codes.clear();
}

uint8_t hex_value(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

void feed_hex(const char* hex) {
  // Exactly as large as the span, so that ASan sees any access outside it.
  std::vector<uint8_t> span(strlen(hex) / 2);
  for (uint8_t& byte : span) {
    byte = hex_value(hex[0]) << 4 | hex_value(hex[1]);
    hex += 2;
  }
  tagparse::feed(span.data(), span.size());
}

}  // namespace

uint8_t* code_sink::next = sector;

void code_sink::drain() {
  require(next == sector + sizeof sector, "drained a sector that was not full");
  keep_sector();
}

int main() {
  char line[4096];
  while (fgets(line, sizeof line, stdin)) {
    line[strcspn(line, "\n")] = '\0';
    const bool is_finish = !strcmp(line, "finish");
    if (is_finish) {
      tagparse::finish();
    } else if (!strcmp(line, "begin utf-8")) {
      tagparse::begin(tagparse::Charset::kUtf8);
    } else if (!strcmp(line, "begin windows-1252")) {
      tagparse::begin(tagparse::Charset::kWindows1252);
    } else {
      require(!strncmp(line, "feed ", 5), "unknown command");
      feed_hex(line + 5);
    }
    require(code_sink::next < sector + sizeof sector, "a full sector was not drained");
    if (is_finish) print_codes();
  }
}
