#include "TagRig.h"

#ifndef TAGRIG_BUILD_ID
#define TAGRIG_BUILD_ID "manual"
#endif

using tagrig::Answer;
using tagrig::code;

namespace {

const uint8_t ENQUIRY = 0x05;
const uint16_t PROGRESS_INTERVAL = 500;

// Is given the whole file, and sends the range that the request names. The request's text, which
// a READ does not use, is its buffer.
class RangeSender : public Print {
 public:
  RangeSender(Print& line, tagrig::Request& request) : line(line), request(request) {}

  size_t write(uint8_t byte) override {
    if (size++ >= request.offset + held && request.count) {
      request.text[held++] = byte;
      if (!--request.count || held == sizeof request.text) sendBlock();
    }
    // Passing over the rest of a large file must not look like a hang.
    const uint16_t now = millis();
    if (uint16_t(now - reportedAt) >= PROGRESS_INTERVAL) {
      reportedAt = now;
      Answer(line, request.id, F("PROGRESS")).end();
    }
    return 1;
  }

  void sendBlock() {
    if (!held) return;
    Answer data(line, request.id, F("DATA"));
    data.field(F(",AT="), request.offset);
    data.field(F(",N="), held);
    data.endWithBlock(request.text, held);
    request.offset += held;
    held = 0;
  }

  uint32_t size = 0;

 private:
  Print& line;
  tagrig::Request& request;
  uint8_t held = 0;
  uint16_t reportedAt = millis();
};

}  // namespace

void TagRig::begin(IPAddress ownAddress) {
  for (uint8_t i = 0; i < sizeof address; i++) address[i] = ownAddress[i];
}

bool TagRig::poll() {
  if (!hasGreeted) greet();
  while (stream.available() > 0) {
    const uint8_t byte = stream.read();
    if (byte == ENQUIRY) greet();
    if (request.take(byte)) answer();
  }
  return isHeld;
}

void TagRig::greet() {
  hasGreeted = true;
  Answer hello(stream, 0,
               F("HELLO,V=1,LIBRARY=TagRig,BUILD=" TAGRIG_BUILD_ID
                 ",CAN=HOLD+AGAIN,WITHOUT=REDIRECTS+PROGRESS"));
  if (promise != KEEPS_OLD_FILE) hello.print(F("+ATOMIC"));
  hello.end();
}

void TagRig::answer() {
  isHeld = true;
  switch (request.kind) {
    case code("HOLD"):
      return answerHold();
    case code("GET"):
      return answerGet();
    case code("AGAIN"):
      return answerAgain();
    case code("READ"):
      return answerRead();
    default:
      return refuse(F("bad_request"));
  }
}

void TagRig::answerHold() {
  // A new run's ids may begin anywhere.
  lastGet.id = 0;
  Answer ok(stream, request.id, F("OK"));
  for (uint8_t i = 0; address[0] && i < sizeof address; i++) {
    ok.field(i ? F(".") : F(",IP="), address[i]);
  }
  ok.end();
}

void TagRig::answerGet() {
  if (request.isTooLong()) return refuse(F("url_too_long"));
  // The host repeats a GET of which it has heard nothing.
  if (request.id != lastGet.id) {
    Answer(stream, request.id, F("PROGRESS")).end();
    char* host = request.text + request.hostAt;
    if (char* colon = strchr(host, ':')) *colon = 0;
    const Url url = {IPAddress(request.ip[0], request.ip[1], request.ip[2], request.ip[3]),
                     request.port, host, request.text + request.pathAt};
    const uint32_t start = millis();
    lastGet.hasSucceeded = download(url);
    lastGet.milliseconds = millis() - start;
    lastGet.id = request.id;
    // The host has only asked for the result meanwhile, and one answer will do.
    while (stream.available() > 0) stream.read();
  }
  answerAgain();
}

void TagRig::answerAgain() {
  if (request.id != lastGet.id) return refuse(F("unknown_id"));
  Answer result(stream, request.id, F("RESULT,STATUS="));
  result.field(lastGet.hasSucceeded ? F("ok,MS=") : F("gave_up,MS="), lastGet.milliseconds);
  result.end();
}

void TagRig::answerRead() {
  RangeSender sender(stream, request);
  if (!readFile(sender)) return refuse(F("no_file"));
  sender.sendBlock();
  Answer end(stream, request.id, F("END"));
  end.field(F(",SIZE="), sender.size);
  end.end();
}

void TagRig::refuse(const __FlashStringHelper* status) {
  Answer error(stream, request.id, F("ERROR,STATUS="));
  error.print(status);
  error.end();
}
