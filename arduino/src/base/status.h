// How a request ends. docs/protocol.md says what each means.
#pragma once

#include <stdint.h>

enum class Status : uint8_t {
  kOk,
  kUnverified,
  kRefused,
  kUnreachable,
  kTimeout,
  kCut,
  kHttpStatus,
  kBadResponse,
  kCompressed,
  kTooManyRedirects,
  kBadRedirect,
  kHttps,
  kUrlTooLong,
  kAborted,
  kNoFile,
  kBadRequest,
  kUnknownId,
  kNoShield,
  kChipFault,
  kNoDhcp,
  kNoCard,
  kCardError,
  kCardFull,
  kRootFull,
  kExfat,
  kBadFilesystem,
  // Never reported:
  kUnfinished,
  kRedirected,
};

#define STATUS_NAMES                                                                      \
  "ok\0unverified\0refused\0unreachable\0timeout\0cut\0http_status\0bad_response\0"       \
  "compressed\0too_many_redirects\0bad_redirect\0https\0url_too_long\0aborted\0no_file\0" \
  "bad_request\0unknown_id\0no_shield\0chip_fault\0no_dhcp\0no_card\0card_error\0"        \
  "card_full\0root_full\0exfat\0bad_filesystem\0"
