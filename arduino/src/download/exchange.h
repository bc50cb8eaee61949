// One request and its response: from the socket, through the parser, towards the card.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "download/page.h"
#include "http/body.h"
#include "http/headers.h"

class Exchange {
 public:
  // Starts a download of `request`.
  void begin();
  // Leaves the socket open. kRedirected has already moved the request's URL on.
  Status run(Page& page);
  // Stops the clock and closes the socket.
  void end();
  // Whether `offset` is beyond where it was at every earlier call.
  bool has_gained_ground();

  // Body bytes parsed so far. An exchange goes on from here if it can.
  uint32_t offset;
  // From the download's first byte received to the last end().
  uint32_t microseconds;
  // Of the last response; 0 if it had none.
  uint16_t http_status;
  // Whether the last failure is worth another attempt.
  bool may_retry;

 private:
  void start_over();
  Status wait_a_moment(Status on_timeout);
  Status connect();
  Status send_request(const Validator& validator);
  Status receive();
  bool continues_our_version(const Headers& headers, const Validator& validator) const;
  Status follow_redirect(const Headers& headers, const char* location);
  Status start_body(const Headers& headers, const Validator& validator);
  Status read_headers(Page& page);
  Status read_body(Page& page);

  bool can_resume;
  bool has_received;
  uint16_t source_port;
  uint32_t first_byte_at;
  bool is_idle;
  uint32_t idle_since;
  uint32_t furthest;
  // Of the version that is being parsed. Unknown is 0.
  uint32_t whole_length;
  // What has been received and not yet used.
  uint8_t* data;
  uint8_t length;
  http_body::Reader body;
};
