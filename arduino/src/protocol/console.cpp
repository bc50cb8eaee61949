#include "console.h"

#include "answer.h"
#include "exchange.h"
#include "request.h"
#include "waiting.h"

namespace console {
namespace {

constexpr uint16_t kProgressInterval = 500;

uint32_t started_at;
uint16_t reported_at;

}  // namespace

uint16_t id;
bool is_downloading;
bool is_aborted;

void start(uint16_t request_id) {
  id = request_id;
  is_downloading = is_aborted = false;
  reported_at = started_at = now();
}

uint32_t elapsed_ms() { return since(started_at); }

void report_progress() {
  reported_at = now();
  answer::begin(PSTR("PROGRESS"));
  answer::number(PSTR(",MS="), elapsed_ms());
  answer::number(PSTR(",BYTES="), is_downloading ? exchange.offset : 0);
  answer::end();
}

}  // namespace console

void keep_alive() {
  using namespace console;
  const requests::Heading* frame = requests::poll(false);
  if (frame && frame->kind == Request::kAbort && frame->id == id) is_aborted = true;
  if (static_cast<uint16_t>(now() - reported_at) >= kProgressInterval) report_progress();
}
