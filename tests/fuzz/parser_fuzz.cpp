// libFuzzer entry for the firmware's parser: how a page is cut into spans changes no code.
// The input's first byte chooses the charset and a buffer, its second the cuts; the rest is the
// page.
#include <algorithm>
#include <cassert>
#include <cstddef>
#include <vector>

#include "tagparse.h"

namespace {

using Bytes = std::vector<uint8_t>;

void keep(void* context, const uint8_t* codes, size_t length) {
  Bytes& kept = *static_cast<Bytes*>(context);
  kept.insert(kept.end(), codes, codes + length);
}

template <typename SpanLength>
Bytes parse(const Bytes& page, tagparse::Charset charset, size_t buffer_size,
            SpanLength span_length) {
  Bytes buffer(buffer_size), codes;
  tagparse::Parser parser;
  parser.begin({buffer.data(), buffer.size(), keep, &codes}, charset);
  for (auto start = page.begin(); start != page.end();) {
    // A copy, so that ASan sees any access outside the span.
    const Bytes span(start, start + std::min<ptrdiff_t>(span_length(), page.end() - start));
    parser.feed(span.data(), span.size());
    start += span.size();
  }
  parser.finish();
  return codes;
}

void check_form(const Bytes& page_codes) {
  bool in_url = false;
  for (const uint8_t code : page_codes) {
    const bool is_printable = code >= ' ' && code <= '~';
    if (in_url) {
      assert(is_printable || code == tagparse::TAG_HTTP || code == tagparse::TAG_LINK2);
      in_url = code != tagparse::TAG_LINK2;
    } else {
      const bool is_tag = code >= tagparse::TAG_CR && code <= tagparse::TAG_PRE2;
      assert(is_printable || (is_tag && code != tagparse::TAG_LINK2) ||
             code == tagparse::kNoBreakSpace || code == tagparse::kOtherCharacter);
      in_url = code == tagparse::TAG_LINK1;
    }
  }
  assert(!in_url);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const auto charset = static_cast<tagparse::Charset>(data[0] % 3);
  uint8_t cut_seed = data[1];
  const Bytes page(data + 2, data + size);

  const Bytes whole = parse(page, charset, 512, [&] { return size; });
  check_form(whole);
  assert(whole == parse(page, charset, 1, [] { return 1; }));
  assert(whole ==
         parse(page, charset, 1 + data[0], [&] { return (cut_seed = cut_seed * 5 + 1) >> 4; }));
  return 0;
}
