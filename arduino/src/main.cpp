// tagrig's firmware: it answers the requests of docs/protocol.md.
#include <Arduino.h>

#include "base/spi.h"
#include "base/stack_gauge.h"
#include "base/words.h"
#include "download/download.h"
#include "net/dhcp.h"
#include "net/wiznet.h"
#include "protocol/answer.h"
#include "protocol/console.h"
#include "protocol/request.h"
#include "protocol/request_loop.h"
#include "storage/fat.h"
#include "storage/mount.h"
#include "storage/page_entry.h"
#include "storage/page_reader.h"
#include "storage/sdcard.h"
#include "uart.h"

#ifndef TAGRIG_BUILD_ID
#define TAGRIG_BUILD_ID "manual"
#endif

namespace {

bool has_address;

// Both are kept for AGAIN.
Download download;
struct {
  uint16_t id;
  Status status;
  uint32_t milliseconds;
  uint16_t peak_stack;
} last_get;

// The speeds and fallbacks in use.
void add_margins() {
  answer::number(PSTR(",KHZ="), spi::kFastestKilohertz >> sdcard::clock);
  answer::number(PSTR(",CRC="), sdcard::checks_crc);
  answer::number(PSTR(",POLLED="), wiznet::is_polled);
}

Status answer_set() {
  has_address = false;
  if (!wiznet::begin(request.set.mac)) return Status::kNoShield;
  dhcp::forget_lease();
  wiznet::set_addresses(request.set.addresses);
  if (!request.set.addresses.own && !dhcp::lease()) return Status::kNoDhcp;
  has_address = true;

  answer::begin(PSTR("OK,CHIP="));
  answer::text(nth_word(PSTR("w5100\0w5100s\0w5500\0"), static_cast<uint8_t>(wiznet::chip)));
  for (uint8_t i = 0; i < 4; i++) {
    answer::number(i ? PSTR(".") : PSTR(",IP="), wiznet::read(wiznet::kOwnAddress + i));
  }
  return Status::kOk;
}

Status answer_card() {
  const Status status = mount_card();
  if (status != Status::kOk) return status;
  answer::begin(PSTR("OK,TYPE="));
  answer::text(nth_word(PSTR("v1\0v2\0sdhc\0"), static_cast<uint8_t>(sdcard::type)));
  answer::number(PSTR(",FAT="), fat::volume.is_fat32 ? 32 : 16);
  answer::number(PSTR(",CLUSTERS="), fat::volume.clusters);
  add_margins();
  return Status::kOk;
}

Status send_file() {
  PageReader file(request.read.offset, request.read.length);
  Status status;
  for (PageReader::Block block; (status = file.read(block)) == Status::kUnfinished;) {
    answer::begin(PSTR("DATA"));
    answer::number(PSTR(",AT="), block.offset);
    answer::number(PSTR(",N="), block.length);
    answer::end();
    answer::block(block.data, block.length);
  }
  if (status != Status::kOk) return status;
  answer::begin(PSTR("END"));
  answer::number(PSTR(",SIZE="), file.size);
  answer::number(PSTR(",STAMP="), file.stamp);
  return Status::kOk;
}

Status answer_read() {
  const Status status = page_entry::find(page_entry::Purpose::kReading);
  return status == Status::kOk ? send_file() : status;
}

void add_warning(const Page& page) {
  const NamedCharset& charset = page.representation.charset;
  if (charset.kind == NamedCharset::Kind::kUnknown) {
    answer::plain(PSTR(",WARN=unknown_charset,CHARSET="), charset.label);
  } else if (page.is_not_utf8()) {
    answer::text(PSTR(",WARN=not_utf8"));
  }
}

Status answer_again() {
  if (console::id != last_get.id) return Status::kUnknownId;
  answer::begin(PSTR("RESULT"));
  answer::status(last_get.status);
  answer::number(PSTR(",HTTP="), download.exchange.http_status);
  answer::number(PSTR(",BYTES="), download.exchange.offset);
  answer::number(PSTR(",SIZE="), download.page.writer.size);
  answer::number(PSTR(",ATTEMPTS="), download.attempts);
  answer::number(PSTR(",MS="), last_get.milliseconds);
  answer::number(PSTR(",US="), download.exchange.microseconds);
  answer::number(PSTR(",STACK="), last_get.peak_stack);
  answer::number(PSTR(",CLUSTER="), download.page.writer.first_cluster);
  add_margins();
  if (is_good(last_get.status)) add_warning(download.page);
  return Status::kOk;
}

Status answer_get() {
  // The host repeats a GET of which it has heard nothing.
  if (console::id == last_get.id) return answer_again();
  if (!has_address) return Status::kBadRequest;
  console::report_progress();
  stack_gauge::start();
  if (!dhcp::renew_if_due()) return Status::kNoDhcp;
  last_get.status = download.run();
  last_get.id = console::id;
  last_get.milliseconds = console::elapsed_ms();
  last_get.peak_stack = stack_gauge::peak();
  return answer_again();
}

}  // namespace

const char request_loop::kGreeting[] PROGMEM =
    "HELLO,V=1,BUILD=" TAGRIG_BUILD_ID ",CAN=SET+CARD+ABORT+AGAIN+STAMP+RESUME";

Status request_loop::answer_request(uint8_t kind) {
  switch (kind) {
    case requests::kGet:
      return answer_get();
    case requests::kRead:
      return answer_read();
    case requests::kSet:
      return answer_set();
    case requests::kCard:
      return answer_card();
    case requests::kAbort:
    case requests::kAgain:
      return answer_again();
    default:
      return Status::kBadRequest;
  }
}

void setup() {
  spi::begin();
  uart::begin();
}

void loop() { request_loop::turn(); }
