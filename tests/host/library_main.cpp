// The TagRig library on standard input and output. Its "download" stores the URL, 9 times over.
#include <TagRig.h>
#include <stdio.h>

struct : Stream {
  // A line at a time, as from a host that waits for each answer.
  int read() override {
    return isAtLineEnd ? -1 : (isAtLineEnd = (last = getchar()) == '\n', last);
  }
  size_t write(uint8_t byte) override { return putchar(byte), 1; }

  bool isAtLineEnd = false;
  int last = 0;
} console;

std::string file;

bool download(const TagRig::Url& url) {
  std::string text;
  for (int i = 0; i < 4; i++) text += std::to_string(url.ip[i]) + ".";
  text += std::to_string(url.port) + " " + url.host + " " + url.path + "\n";
  file.clear();
  for (int i = 0; i < 9; i++) file += text;
  return url.port != 1;
}

bool readFile(Print& out) {
  for (char c : file) out.write(c);
  return !file.empty();
}

int main() {
  TagRig rig(console, download, readFile);
  for (; console.last != EOF; console.isAtLineEnd = false) rig.poll();
}
