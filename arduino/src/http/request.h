// Sending a GET on the connected socket.
#pragma once

#include "url.h"

namespace http_request {

// Asks for the rest of the version `etag` if `offset` is not 0.
bool send(const Url& url, uint32_t offset, const char* etag);

}  // namespace http_request
