#include "download/page.h"

namespace {

void store_codes(void* writer, const uint8_t*, size_t length) {
  static_cast<PageWriter*>(writer)->write(length);
}

}  // namespace

void Page::begin() {
  using tagparse::Charset;
  const NamedCharset& named = representation.charset;
  parser.begin(
      {writer.rewind().bytes, Sector::kSize, store_codes, &writer},
      named.kind == NamedCharset::Kind::kWindows1252 ? Charset::kWindows1252 : Charset::kUtf8);
}
