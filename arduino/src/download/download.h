// A GET from start to end: attempts, redirects, and the commit. See docs/firmware.md.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "download/exchange.h"
#include "download/page.h"

// What it holds stays for the RESULT, until the next download.
class Download {
 public:
  // Carries out `request`.
  Status run();

  Page page;
  Exchange exchange;
  uint16_t attempts;

 private:
  Status attempt();
  Status attempt_until_done();
};
