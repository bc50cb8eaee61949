// Sending a GET on the connected socket.
#pragma once

#include "http/url.h"

namespace http_request {

// Asks for the rest of the version `validator` if `offset` is not 0.
bool send(const Url& url, uint32_t offset, const char* validator);

}  // namespace http_request
