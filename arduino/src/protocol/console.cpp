#include "protocol/console.h"

#include "base/waiting.h"
#include "protocol/answer.h"
#include "protocol/request.h"

namespace console {
namespace {

constexpr uint16_t kProgressInterval = 500;

uint32_t started_at;
uint16_t reported_at;

}  // namespace

uint16_t id;
const uint32_t* body_offset;
bool is_aborted;

void start(uint16_t request_id) {
  id = request_id;
  body_offset = nullptr;
  is_aborted = false;
  reported_at = started_at = millis();
}

uint32_t elapsed_ms() { return millis() - started_at; }

void report_progress() {
  reported_at = millis();
  answer::begin(PSTR("PROGRESS"));
  answer::number(PSTR(",MS="), elapsed_ms());
  answer::number(PSTR(",BYTES="), body_offset ? *body_offset : 0);
  answer::end();
}

}  // namespace console

void keep_alive() {
  using namespace console;
  const requests::Heading* frame = requests::poll(false);
  if (frame && frame->kind == requests::kAbort && frame->id == id) is_aborted = true;
  if (static_cast<uint16_t>(millis() - reported_at) >= kProgressInterval) report_progress();
}
