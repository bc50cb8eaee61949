// Two parsers at once, each on its own page. Their codes are printed as hex, a line for each page.
#include <tagparse.h>

struct Page {
  const char* html;
  tagparse::Parser parser;
  uint8_t buffer[8];
  String hex;
};

Page pages[2];

// A parser calls this whenever its buffer is full, and once more at the end.
void keep_codes(void* context, const uint8_t* codes, size_t length) {
  Page& page = *static_cast<Page*>(context);
  for (size_t i = 0; i < length; i++) {
    if (codes[i] < 0x10) page.hex += '0';
    page.hex += String(codes[i], HEX);
  }
}

void setup() {
  Serial.begin(115200);
  pages[0].html = "<h1>Fish &amp; chips</h1><p>Open <b>daily</b>";
  pages[1].html = "<ul><li><a href='http://example.org/'>Home</a></ul>";
  for (Page& page : pages) page.parser.begin({page.buffer, sizeof page.buffer, keep_codes, &page});

  // A page may arrive in pieces of any size. Here the two take turns, a byte at a time.
  while (*pages[0].html || *pages[1].html) {
    for (Page& page : pages) {
      if (*page.html) page.parser.feed(page.html++, 1);
    }
  }
  for (Page& page : pages) {
    page.parser.finish();
    Serial.println(page.hex);
  }
}

void loop() {}
