// Lets tagrig start a sketch's downloads and read their output (docs/protocol.md).
#pragma once

#include <Arduino.h>
#include <IPAddress.h>

#include "TagRigFrames.h"

class TagRig : private Print {
 public:
  struct Url {
    IPAddress ip;
    uint16_t port;
    // Without the port.
    const char* host;
    const char* path;
  };

  // Replaces the output with this page's. True claims success, and false gives up.
  typedef bool (*Download)(const Url& url);
  // Writes the whole output to `out`. False if there is none.
  typedef bool (*ReadFile)(Print& out);

  // With `KEEPS_OLD_FILE`, a download that gives up must leave the output as it was.
  enum Promise : uint8_t { NO_PROMISE, KEEPS_OLD_FILE };

  TagRig(Stream& stream, Download download, ReadFile readFile, Promise promise = NO_PROMISE)
      : stream(stream), answer(stream), download(download), readFile(readFile), promise(promise) {}

  // The board's own address, from which the rig knows on which interface to serve.
  void begin(IPAddress ownAddress);

  // Answers what has arrived. True from the rig's first request until the next reset: the sketch
  // should then leave its own downloads and long delays aside.
  bool poll();

 private:
  void greet();
  void answerRequest();
  void answerHold();
  void answerGet();
  void answerAgain();
  void beginResult();
  void answerRead();
  void reportProgress();
  void beginAnswer(const __FlashStringHelper* start);
  void answerWith(const __FlashStringHelper* whole);
  // Is given the whole file, and sends the range that the request names.
  size_t write(uint8_t byte) override;
  void sendBlock();

  Stream& stream;
  tagrig::Answer answer;
  const Download download;
  const ReadFile readFile;
  const Promise promise;
  tagrig::Request request;
  uint8_t address[4] = {};
  bool hasGreeted = false, isHeld = false;
  // Of a READ, whose blocks wait in the request's text.
  uint32_t fileSize;
  uint8_t blockSize;
  // Kept for a host that has missed the result.
  struct {
    uint16_t id;
    bool hasSucceeded;
  } lastGet = {};
};
