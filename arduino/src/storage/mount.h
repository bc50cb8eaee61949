// Finding the card's volume, by the rules of docs/firmware.md.
#pragma once

#include "base/status.h"

// On kOk, fat::volume describes it. Nothing is written.
Status mount_card();
