#include "download.h"

#include "console.h"
#include "exchange.h"
#include "page_writer.h"
#include "request.h"
#include "tagparse.h"
#include "waiting.h"

namespace download {

uint16_t attempts;

namespace {

constexpr uint8_t kMostRedirects = 5;
constexpr uint16_t kFirstPause = 500, kLongestPause = 4000;

bool is_good(Status status) { return status <= Status::kUnverified; }

Status commit(Status status) {
  tagparse::finish();
  page_writer.commit(request.numbers[Request::kStamp], request.numbers[Request::kTime]);
  return page_writer.status == Status::kOk ? status : page_writer.status;
}

Status attempt() {
  for (uint8_t redirects = 0; redirects <= kMostRedirects; redirects++) {
    Status status = exchange.run();
    if (is_good(status)) status = commit(status);
    exchange.end();
    if (status != Status::kRedirected) return status;
  }
  return Status::kTooManyRedirects;
}

bool has_reached(uint16_t count, const uint32_t& limit) { return count >= limit; }

Status attempt_until_done() {
  uint16_t failures = 0, pause = kFirstPause;
  for (;;) {
    attempts++;
    const Status status = attempt();
    if (!exchange.may_retry) return status;
    // Only new ground counts, or a server that always fails halfway would never be given up.
    if (exchange.has_gained_ground()) {
      failures = 0;
      pause = kFirstPause;
    }
    if (has_reached(++failures, request.numbers[Request::kAttempts]) ||
        has_reached(attempts, request.numbers[Request::kTotal])) {
      return status;
    }
    for (const Deadline deadline(pause); !deadline.has_passed() && !console::is_aborted;) nap();
    if (pause < kLongestPause) pause *= 2;
  }
}

}  // namespace

Status run() {
  attempts = 0;
  exchange.begin();
  page_writer = {};
  console::is_downloading = true;
  if (request.url.is_too_long()) return Status::kUrlTooLong;
  page_writer.begin(request.numbers[Request::kStart]);
  Status status = page_writer.status;
  if (status == Status::kOk) status = attempt_until_done();
  if (!is_good(status)) page_writer.discard();
  return status;
}

}  // namespace download
