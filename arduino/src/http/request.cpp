#include "http/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/words.h"
#include "net/socket.h"

namespace http_request {
namespace {

void put(const char* from_flash, const char* text, uint8_t length) {
  while (const char c = pgm_read_byte(from_flash++)) socket::put(c);
  while (length--) socket::put(*text++);
}

void put(const char* from_flash, const char* text) { put(from_flash, text, strlen(text)); }

}  // namespace

bool send(const Url& url, uint32_t offset, const char* validator) {
  if (!socket::start_message()) return false;
  put(PSTR("GET "), url.text + url.host_length, url.length - url.host_length);
  put(PSTR(" HTTP/1.1\r\nHost: "), url.text, url.host_length);
  if (offset) {
    char digits[11];
    put(PSTR("\r\nRange: bytes="), ultoa(offset, digits, 10));
    put(PSTR("-\r\nIf-Range: "), validator);
  }
  put(PSTR("\r\nUser-Agent: tagrig\r\nAccept-Encoding: identity\r\nConnection: close\r\n\r\n"),
      nullptr, 0);
  return socket::send();
}

}  // namespace http_request
