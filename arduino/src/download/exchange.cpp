#include "download/exchange.h"

#include "base/waiting.h"
#include "http/header_reader.h"
#include "http/request.h"
#include "net/link.h"
#include "net/socket.h"
#include "protocol/console.h"
#include "protocol/request.h"
#include "storage/cache.h"

namespace {

// Each filling has a fixed cost, so a larger one is faster.
uint8_t buffer[112];

// A socket that has been idle for so many ms is polled less often. Shorter waits are left exact,
// so that one download takes the same time on every run.
constexpr uint16_t kLongIdle = 1000;
constexpr uint8_t kNapsWhenLongIdle = 8;

char* text_of(Sector& sector) { return reinterpret_cast<char*>(sector.bytes); }

Status reason_to_stop() {
  // At full speed this is reached every millisecond, and the host needs far less.
  static uint8_t calls;
  if (++calls % 4 == 0) keep_alive();
  return console::is_aborted ? Status::kAborted : Status::kUnfinished;
}

}  // namespace

void Exchange::start_over() {
  offset = 0;
  can_resume = false;
}

Status Exchange::wait_a_moment(Status on_timeout) {
  if (!is_idle) idle_since = millis();
  is_idle = true;
  const uint32_t idle = millis() - idle_since;
  if (idle >= request.get.idle) return on_timeout;
  for (uint8_t naps = idle < kLongIdle ? 1 : kNapsWhenLongIdle; naps; naps--) nap();
  return Status::kUnfinished;
}

Status Exchange::connect() {
  if (console::is_aborted) return Status::kAborted;
  if (!socket::open(socket::Protocol::kTcp, source_port++, request.url.address, request.url.port) ||
      !socket::start_connecting()) {
    return Status::kChipFault;
  }
  is_idle = false;
  Status status;
  while ((status = socket::connection()) == Status::kUnfinished &&
         (status = reason_to_stop()) == Status::kUnfinished &&
         (status = wait_a_moment(Status::kUnreachable)) == Status::kUnfinished) {
  }
  if (status == Status::kOk || status == Status::kRefused) network_link::confirm();
  return status;
}

Status Exchange::send_request(const Validator& validator) {
  Status status;
  while ((status = connect()) == Status::kUnreachable && network_link::may_be_blocked()) {
    socket::close();
  }
  if (status != Status::kOk || http_request::send(request.url, offset, validator.text)) {
    return status;
  }
  return socket::connection() == Status::kOk ? Status::kChipFault : Status::kCut;
}

// kUnfinished with at least one byte, kOk at the end of the stream, or an error.
Status Exchange::receive() {
  data = buffer;
  is_idle = false;
  Status status;
  do {
    length = sizeof buffer;
    if ((status = reason_to_stop()) != Status::kUnfinished) break;
    if ((status = socket::receive(data, length)) != Status::kUnfinished || length) break;
  } while ((status = wait_a_moment(Status::kTimeout)) == Status::kUnfinished);
  return status;
}

bool Exchange::continues_our_version(const Headers& headers, const Validator& validator) const {
  // A 206 must repeat the ETag, but may leave Last-Modified out (RFC 9110, 15.3.7).
  if (headers.validator_match == Headers::Match::kDifferent) return false;
  if (headers.validator_match == Headers::Match::kAbsent && validator.is_etag()) return false;
  if (!headers.has_range || headers.range.first != offset) return false;
  const uint32_t end = headers.range.last + 1;
  if (end <= offset || end != headers.range.whole_length) return false;
  if (whole_length && end != whole_length) return false;
  return !headers.has_length || headers.is_chunked || headers.length == end - offset;
}

Status Exchange::follow_redirect(const Headers& headers, const char* location) {
  if (headers.location_is_too_long) return Status::kUrlTooLong;
  const Status status = request.url.follow(location);
  return status == Status::kOk ? Status::kRedirected : status;
}

Status Exchange::start_body(const Headers& headers, const Validator& validator) {
  const uint16_t code = headers.status;
  if (offset && (code == 416 || (code == 206 && !continues_our_version(headers, validator)))) {
    start_over();
    may_retry = true;
    return code == 416 ? Status::kHttpStatus : Status::kBadResponse;
  }
  if (code >= 300) {
    may_retry = code >= 500 || code == 408 || code == 429;
    return Status::kHttpStatus;
  }
  if (headers.is_compressed) return Status::kCompressed;
  if (code == 206) {
    if (!offset) return Status::kBadResponse;
    whole_length = headers.range.whole_length;
  } else {
    start_over();
    can_resume = validator.text[0];
    whole_length = headers.is_chunked ? 0 : headers.length;
  }
  body.begin(headers.framing(), whole_length - offset);
  return Status::kUnfinished;
}

// kUnfinished if a body follows that the parser can take.
Status Exchange::read_headers(Page& page) {
  HeaderReader reader(page.representation);
  const Headers& headers = reader.headers();
  cache::ScopedLoan location;
  Status status;
  http_status = length = 0;
  do {
    if (!length) {
      status = receive();
      if (status != Status::kUnfinished) return status == Status::kOk ? Status::kCut : status;
      if (!has_received) first_byte_at = micros();
      has_received = true;
    }
    length--;
    status = reader.take(*data++);
    http_status = headers.status;
    // Its validator is about to replace ours.
    if (headers.begins_page()) can_resume = false;
    if (headers.is_redirect() && !location) {
      // Validators of two URLs cannot be compared, so the codes can make way for the Location.
      start_over();
      page.writer.give_up_buffer();
      location.take();
      reader.keep_location_in(text_of(*location), Sector::kSize);
    }
  } while (status == Status::kUnfinished);
  if (status != Status::kOk) return status;
  return location ? follow_redirect(headers, text_of(*location))
                  : start_body(headers, page.representation.validator);
}

Status Exchange::read_body(Page& page) {
  const auto parse = [&](const uint8_t* bytes, uint8_t count) {
    page.parser.feed(bytes, count);
    offset += count;
  };
  Status status;
  while ((status = body.feed(data, length, parse)) == Status::kUnfinished) {
    if (page.writer.status != Status::kOk) return page.writer.status;
    status = receive();
    if (status == Status::kOk) return body.end_of_stream();
    if (status != Status::kUnfinished) return status;
  }
  if (status == Status::kOk && http_status == 206 && offset != whole_length) {
    start_over();
    return Status::kCut;
  }
  return status;
}

void Exchange::begin() {
  *this = {};
  request.url.address = request.get.ip;
  request.url.port = request.get.port;
  source_port = request.get.source_port;
  // A peer may still hold the connection that had this port before a reset.
  if (!source_port) source_port = 0x8000 | static_cast<uint16_t>(micros()) >> 2;
}

Status Exchange::run(Page& page) {
  if (!can_resume) start_over();
  may_retry = false;
  Status status = send_request(page.representation.validator);
  if (status == Status::kOk) status = read_headers(page);
  if (status == Status::kUnfinished) {
    if (!offset) page.begin();
    status = read_body(page);
  }
  may_retry |= status == Status::kRefused || status == Status::kUnreachable ||
               status == Status::kTimeout || status == Status::kCut;
  return status;
}

void Exchange::end() {
  if (has_received) microseconds = micros() - first_byte_at;
  socket::close();
}

bool Exchange::has_gained_ground() {
  if (offset <= furthest) return false;
  furthest = offset;
  return true;
}
