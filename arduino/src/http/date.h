#pragma once

#include <stdint.h>

// The seconds since 1970 of a date such as "Sun, 06 Nov 1994 08:49:37 GMT", as if every month had
// 31 days, which keeps dates in order. 0 for anything else: the obsolete forms, and years past
// 2099.
uint32_t rank_of_date(const char* text);
