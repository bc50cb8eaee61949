#include "TagRig.h"

#ifndef TAGRIG_BUILD_ID
#define TAGRIG_BUILD_ID "manual"
#endif

using tagrig::Name;

namespace {

const uint8_t ENQUIRY = 0x05;
const uint16_t BYTES_A_PROGRESS = 1024;

}  // namespace

void TagRig::begin(IPAddress ownAddress) {
  for (uint8_t i = 0; i < sizeof address; i++) address[i] = ownAddress[i];
}

bool TagRig::poll() {
  if (!hasGreeted) greet();
  for (int byte; (byte = stream.read()) >= 0;) {
    if (byte == ENQUIRY) greet();
    if (request.take(byte)) answerRequest();
  }
  return isHeld;
}

void TagRig::greet() {
  hasGreeted = true;
  answer.begin(0, F("HELLO,V=1,LIBRARY=TagRig,BUILD=" TAGRIG_BUILD_ID
                    ",CAN=HOLD+AGAIN,WITHOUT=REDIRECTS+PROGRESS"));
  if (promise != KEEPS_OLD_FILE) answer.print(F("+ATOMIC"));
  answer.end();
}

void TagRig::answerRequest() {
  isHeld = true;
  switch (request.kind) {
    case Name::Hold:
      return answerHold();
    case Name::Get:
      return answerGet();
    case Name::Again:
      return answerAgain();
    case Name::Read:
      return answerRead();
    default:
      return answerWith(F("ERROR,STATUS=bad_request"));
  }
}

void TagRig::answerHold() {
  // A new run's ids may begin anywhere.
  lastGet.id = 0;
  beginAnswer(F("OK"));
  for (uint8_t i = 0; address[0] && i < sizeof address; i++) {
    answer.field(i ? F(".") : F(",IP="), address[i]);
  }
  answer.end();
}

void TagRig::answerGet() {
  if (request.isTooLong()) return answerWith(F("ERROR,STATUS=url_too_long"));
  // The host repeats a GET of which it has heard nothing.
  if (request.id == lastGet.id) return answerAgain();
  reportProgress();
  const uint32_t start = millis();
  const char* text = request.text;
  lastGet.id = request.id;
  lastGet.hasSucceeded =
      download({request.ip, request.port, text + request.hostAt, text + request.pathAt});
  // The host has only asked for the result meanwhile, and one answer will do.
  while (stream.read() >= 0) continue;
  beginResult();
  answer.field(F(",MS="), millis() - start);
  answer.end();
}

void TagRig::answerAgain() {
  if (request.id != lastGet.id) return answerWith(F("ERROR,STATUS=unknown_id"));
  beginResult();
  answer.end();
}

void TagRig::beginResult() {
  beginAnswer(lastGet.hasSucceeded ? F("RESULT,STATUS=ok") : F("RESULT,STATUS=gave_up"));
}

void TagRig::answerRead() {
  fileSize = blockSize = 0;
  if (!readFile(*this)) return answerWith(F("ERROR,STATUS=no_file"));
  if (blockSize) sendBlock();
  beginAnswer(F("END"));
  answer.field(F(",SIZE="), fileSize);
  answer.end();
}

size_t TagRig::write(uint8_t byte) {
  if (fileSize++ >= request.offset && request.count) {
    request.text[blockSize++] = byte;
    if (!--request.count || blockSize == sizeof request.text) sendBlock();
  }
  // Passing over the rest of a large file must not look like a hang.
  if (fileSize % BYTES_A_PROGRESS == 0) reportProgress();
  return 1;
}

void TagRig::sendBlock() {
  beginAnswer(F("DATA"));
  answer.field(F(",AT="), fileSize - blockSize);
  answer.field(F(",N="), blockSize);
  answer.endWithBlock(request.text, blockSize);
  blockSize = 0;
}

void TagRig::reportProgress() { answerWith(F("PROGRESS")); }

void TagRig::beginAnswer(const __FlashStringHelper* start) { answer.begin(request.id, start); }

void TagRig::answerWith(const __FlashStringHelper* whole) {
  beginAnswer(whole);
  answer.end();
}
