// The firmware's HTTP parsers, joined as the firmware joins them, for tests and fuzzing.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "http/body.h"
#include "http/header_reader.h"
#include "http/url.h"

struct Parsed {
  Status status = Status::kUnfinished;
  Headers headers = {};
  Representation page = {};
  std::string body;
  Url url = {};
};

// Reads a response to a request for `path` on http://example.org:8080, which had that If-Range.
inline Parsed parse_response(const std::string& response, size_t span,
                             const std::string& path = "/dir/sub/page?old",
                             const std::string& if_range = "") {
  Parsed parsed;
  parsed.url.port = 8080;
  for (const char c : path) parsed.url.add_to_path(c);
  for (const char c : std::string("example.org:8080")) parsed.url.add_to_host(c);
  if_range.copy(parsed.page.validator.text, Validator::kLongest);
  std::vector<char> location;
  HeaderReader reader(parsed.page);
  const Headers& headers = reader.headers();
  size_t at = 0;
  while (at < response.size() && parsed.status == Status::kUnfinished) {
    parsed.status = reader.take(response[at++]);
    if (headers.is_redirect() && location.empty()) {
      location.resize(512);
      reader.keep_location_in(location.data(), location.size());
    }
  }
  parsed.headers = headers;
  if (parsed.status != Status::kOk) return parsed;
  if (headers.is_redirect()) {
    parsed.status =
        headers.location_is_too_long ? Status::kUrlTooLong : parsed.url.follow(location.data());
    return parsed;
  }
  http_body::Reader body;
  body.begin(headers.framing(), headers.length);
  const auto keep = [&](const uint8_t* data, uint8_t length) {
    parsed.body.append(data, data + length);
  };
  do {
    // A copy of its own, so that ASan sees a read past the span.
    const size_t end = std::min(at + span, response.size());
    const std::vector<uint8_t> piece(response.begin() + at, response.begin() + end);
    parsed.status = body.feed(piece.data(), piece.size(), keep);
    at = end;
  } while (at < response.size() && parsed.status == Status::kUnfinished);
  if (parsed.status == Status::kUnfinished) parsed.status = body.end_of_stream();
  return parsed;
}
