#include "download/page.h"

namespace {

void store_codes(void* writer, const uint8_t*, size_t length) {
  static_cast<PageWriter*>(writer)->write(length);
}

}  // namespace

void Page::begin() {
  using tagparse::Charset;
  using Kind = NamedCharset::Kind;
  const Kind named = representation.charset.kind;
  const Charset charset = named == Kind::kNone          ? Charset::kFromPage
                          : named == Kind::kWindows1252 ? Charset::kWindows1252
                                                        : Charset::kUtf8;
  parser.begin({writer.rewind().bytes, Sector::kSize, store_codes, &writer}, charset);
}
