#include "exchange.h"

#include <string.h>

#include "console.h"
#include "http_body.h"
#include "http_request.h"
#include "page_writer.h"
#include "request.h"
#include "sector.h"
#include "socket.h"
#include "tagparse.h"
#include "waiting.h"

Exchange exchange;

namespace {

// Each filling has a fixed cost, so this gets the RAM that the budget leaves.
uint8_t buffer[96];

// A socket that has been idle for so many ms is polled less often. Shorter waits are left exact,
// so that one download takes the same time on every run.
constexpr uint16_t kLongIdle = 1000;
constexpr uint8_t kNapsWhenLongIdle = 8;

bool is_same(const uint32_t& one, const uint32_t& other) {
  return memcmp(&one, &other, sizeof one) == 0;
}

Status reason_to_stop() {
  // At full speed this is reached every millisecond, and the host needs far less.
  static uint8_t calls;
  if (++calls % 4 == 0) keep_alive();
  if (console::is_aborted) return Status::kAborted;
  return page_writer.status == Status::kOk ? Status::kUnfinished : page_writer.status;
}

}  // namespace

void Exchange::start_over() {
  if (offset) must_rewind = true;
  offset = 0;
  can_resume = false;
}

Status Exchange::wait_a_moment(Status on_timeout) {
  if (!is_idle) idle_since = now();
  is_idle = true;
  const uint32_t idle = since(idle_since);
  if (idle >= request.numbers[Request::kIdle]) return on_timeout;
  for (uint8_t naps = idle < kLongIdle ? 1 : kNapsWhenLongIdle; naps; naps--) nap();
  return Status::kUnfinished;
}

OUT_OF_LINE Status Exchange::connect() {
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
  if (status != Status::kOk || http_request::send(request.url, offset, http_head::etag)) {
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

bool Exchange::continues_our_version(const Head& head) const {
  const uint32_t& whole = head.range[2];
  if (!head.has_same_etag || head.range_numbers != 3) return false;
  if (!is_same(head.range[0], offset) || (whole_length && !is_same(whole, whole_length))) {
    return false;
  }
  const uint32_t end = head.range[1] + 1;
  if (end <= offset || end != whole) return false;
  return !head.has_length || head.is_chunked || head.length == end - offset;
}

Status Exchange::follow_redirect(const Head& head, const char* location) {
  if (head.location_is_too_long) return Status::kUrlTooLong;
  const Status status = request.url.follow(location);
  return status == Status::kOk ? Status::kRedirected : status;
}

Status Exchange::start_body(const Head& head) {
  using http_body::Framing;
  const uint16_t code = head.status;
  if (offset && (code == 416 || (code == 206 && !continues_our_version(head)))) {
    start_over();
    may_retry = true;
    return code == 416 ? Status::kHttpStatus : Status::kBadResponse;
  }
  if (code >= 300) {
    may_retry = code >= 500 || code == 408 || code == 429;
    return Status::kHttpStatus;
  }
  if (head.is_compressed) return Status::kCompressed;
  if (code == 206) {
    if (!offset) return Status::kBadResponse;
    whole_length = head.range[2];
  } else {
    start_over();
    can_resume = code == 200 && http_head::etag[0];
    whole_length = head.is_chunked ? 0 : head.length;
    tagparse::begin(head.is_windows_1252 ? tagparse::Charset::kWindows1252
                                         : tagparse::Charset::kUtf8);
  }
  const bool has_length = head.has_length || code == 206 || code == 204;
  const Framing plain = has_length ? Framing::kLength : Framing::kUntilClose;
  http_body::begin(head.is_chunked ? Framing::kChunked : plain, whole_length - offset);
  return Status::kUnfinished;
}

// kUnfinished if a body follows that the parser can take. Inlined, it would keep its reader on the
// stack during the body.
OUT_OF_LINE Status Exchange::read_head() {
  char* const location = reinterpret_cast<char*>(sector);
  http_head::Reader reader;
  const Head& head = reader.head;
  reader.begin(location);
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
    http_status = head.status;
    // Its ETag is about to replace ours.
    if (head.status == 200) can_resume = false;
    // ETags of different URLs cannot be compared, and the Location overwrites the codes.
    if (head.is_redirect) start_over();
  } while (status == Status::kUnfinished);
  if (status != Status::kOk) return status;
  return head.is_redirect ? follow_redirect(head, location) : start_body(head);
}

Status Exchange::read_body() {
  // Left until now, since the card's calls and a head's reader would not fit the stack together.
  if (must_rewind) page_writer.rewind();
  must_rewind = false;
  Status status;
  while ((status = http_body::feed(data, length)) == Status::kUnfinished) {
    status = receive();
    if (status == Status::kOk) return http_body::end_of_stream();
    if (status != Status::kUnfinished) return status;
  }
  if (status == Status::kOk && http_status == 206 && !is_same(offset, whole_length)) {
    start_over();
    return Status::kCut;
  }
  return status;
}

void Exchange::begin() {
  *this = {};
  Request& fields = by_pointer(request);
  fields.url.address = fields.numbers[Request::kPeer];
  fields.url.port = fields.numbers[Request::kPort];
  source_port = fields.numbers[Request::kSource];
  // A peer may still hold the connection that had this port before a reset.
  if (!source_port) source_port = 0x8000 | static_cast<uint16_t>(micros()) >> 2;
}

OUT_OF_LINE Status Exchange::run() {
  if (!can_resume) start_over();
  may_retry = false;
  Status status = connect();
  if (status == Status::kOk) status = read_head();
  if (status == Status::kUnfinished) status = read_body();
  if (status >= Status::kRefused && status <= Status::kCut) may_retry = true;
  return status;
}

void Exchange::end() {
  if (has_received) microseconds = micros() - first_byte_at;
  socket::close();
}

OUT_OF_LINE bool Exchange::has_gained_ground() {
  if (offset <= furthest) return false;
  furthest = offset;
  return true;
}

void http_body::deliver(const uint8_t* data, uint8_t length) {
  tagparse::feed(data, length);
  by_pointer(exchange).offset += length;
}
