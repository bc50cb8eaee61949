// As much of Arduino's portable API as the TagRig library may use, for a PC.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <string>

class __FlashStringHelper;
#define F(text) reinterpret_cast<const __FlashStringHelper*>(text)

inline unsigned long millis() { return 0; }

class Print {
 public:
  virtual size_t write(uint8_t byte) = 0;
  void print(const __FlashStringHelper* text) { put(reinterpret_cast<const char*>(text)); }
  void print(unsigned long number) { put(std::to_string(number)); }

 private:
  void put(const std::string& text) {
    for (char c : text) write(c);
  }
};

class Stream : public Print {
 public:
  virtual int read() = 0;
};
