// How a request ends. docs/protocol.md says what each means.
#pragma once

#include <stdint.h>

#include "base/words.h"

#define FOR_EACH_STATUS(ROW)                   \
  ROW(kOk, "ok")                               \
  ROW(kUnverified, "unverified")               \
  ROW(kRefused, "refused")                     \
  ROW(kUnreachable, "unreachable")             \
  ROW(kTimeout, "timeout")                     \
  ROW(kCut, "cut")                             \
  ROW(kHttpStatus, "http_status")              \
  ROW(kBadResponse, "bad_response")            \
  ROW(kCompressed, "compressed")               \
  ROW(kTooManyRedirects, "too_many_redirects") \
  ROW(kBadRedirect, "bad_redirect")            \
  ROW(kHttps, "https")                         \
  ROW(kUrlTooLong, "url_too_long")             \
  ROW(kAborted, "aborted")                     \
  ROW(kNoFile, "no_file")                      \
  ROW(kBadRequest, "bad_request")              \
  ROW(kUnknownId, "unknown_id")                \
  ROW(kNoShield, "no_shield")                  \
  ROW(kChipFault, "chip_fault")                \
  ROW(kNoDhcp, "no_dhcp")                      \
  ROW(kNoCard, "no_card")                      \
  ROW(kCardError, "card_error")                \
  ROW(kCardFull, "card_full")                  \
  ROW(kUnsafeCard, "unsafe_card")              \
  ROW(kRootFull, "root_full")                  \
  ROW(kExfat, "exfat")                         \
  ROW(kBadFilesystem, "bad_filesystem")        \
  ROW(kBadPartitions, "bad_partitions")        \
  ROW(kBadFile, "bad_file")

enum class Status : uint8_t {
  FOR_EACH_STATUS(WORD_ENUMERATOR)
  // Never reported:
  kUnfinished,
  kRedirected,
};

// Whether the page was stored.
inline bool is_good(Status status) {
  return status == Status::kOk || status == Status::kUnverified;
}

// In flash.
inline const char* name_of(Status status) {
  return nth_word(PSTR(FOR_EACH_STATUS(WORD_TEXT)), static_cast<uint8_t>(status));
}
