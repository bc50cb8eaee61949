#include "download/download.h"

#include "base/waiting.h"
#include "protocol/console.h"
#include "protocol/request.h"

namespace {

constexpr uint8_t kMostRedirects = 5;
constexpr uint16_t kFirstPause = 500, kLongestPause = 4000;

}  // namespace

Status Download::attempt() {
  for (uint8_t redirects = 0; redirects <= kMostRedirects; redirects++) {
    Status status = exchange.run(page);
    if (is_good(status)) {
      page.parser.finish();
      page.writer.commit(request.get.stamp, request.get.time);
      if (page.writer.status != Status::kOk) status = page.writer.status;
    }
    exchange.end();
    if (status != Status::kRedirected) return status;
  }
  return Status::kTooManyRedirects;
}

Status Download::attempt_until_done() {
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
    if (++failures >= request.get.attempts || attempts >= request.get.total) return status;
    for (const Deadline deadline(pause); !deadline.has_passed() && !console::is_aborted;) nap();
    if (console::is_aborted) return Status::kAborted;
    if (pause < kLongestPause) pause *= 2;
  }
}

Status Download::run() {
  attempts = 0;
  exchange.begin();
  console::body_offset = &exchange.offset;
  Status status = Status::kUrlTooLong;
  page.writer.size = page.writer.first_cluster = 0;
  if (!request.url.is_too_long()) {
    page.writer.begin(request.get.start);
    status = page.writer.status;
  }
  if (status == Status::kOk) status = attempt_until_done();
  if (!is_good(status)) page.writer.discard();
  return status;
}
