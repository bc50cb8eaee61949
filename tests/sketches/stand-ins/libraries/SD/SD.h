// As much of the SD library's interface as TagRig's example uses, on TinyShield: one file.
#pragma once

#include <TinyCard.h>

enum Mode { FILE_READ, FILE_WRITE };
static TinyFile onlyFile;

struct File {
  Mode mode;
  bool isOpen;

  operator bool() { return isOpen; }
  size_t write(const uint8_t* data, size_t size) { return onlyFile.Print::write(data, size); }
  int read() { return onlyFile.read(); }
  void close() { mode == FILE_WRITE&& onlyFile.close(); }
};

static struct {
  bool begin(uint8_t) { return onlyFile.create("PAGE    HTM"); }
  void remove(const char*) { onlyFile.truncate(); }
  File open(const char*, Mode mode = FILE_READ) {
    return {mode, mode == FILE_WRITE || onlyFile.open()};
  }
} SD;
