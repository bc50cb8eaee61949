#include "protocol/request_loop.h"

#include "base/waiting.h"
#include "protocol/answer.h"
#include "protocol/console.h"
#include "protocol/request.h"

namespace request_loop {
namespace {

constexpr uint16_t kGreetingInterval = 500;

bool has_heard_host;
uint16_t greeting_due_at;

void greet() {
  greeting_due_at = millis() + kGreetingInterval;
  console::id = 0;
  answer::begin(kGreeting);
  answer::end();
}

}  // namespace

void turn() {
  const requests::Heading* frame = requests::poll(true);
  if (!frame) {
    if (!has_heard_host && static_cast<int16_t>(millis() - greeting_due_at) >= 0) greet();
    nap();
  } else if (frame->kind == requests::kEnquiry) {
    greet();
  } else if (frame->has_fields) {
    has_heard_host = true;
    // Starting on a tick of the clock makes a request take the same time on every run.
    for (const uint8_t tick = millis(); tick == static_cast<uint8_t>(millis());) nap();
    console::start(frame->id);
    const Status status = answer_request(frame->kind);
    if (status != Status::kOk) {
      answer::begin(PSTR("ERROR"));
      answer::status(status);
    }
    answer::end();
  }
}

}  // namespace request_loop
