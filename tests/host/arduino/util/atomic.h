#pragma once

#define ATOMIC_BLOCK(type)
