// Who took what can run out: each block of the heap, and each socket of the Ethernet chip.
#include <string.h>

#include "core.h"

enum { SOCKETS = 8, COMMAND = 0x01, STATE = 0x03, OPEN = 0x01, CONNECT = 0x04 };
enum { MOST_SEARCHES = 16, MOST_REPORTS = 2, SEARCH_CYCLES = CPU_HZ / 500, SMALLEST_BLOCK = 4 };

// From the firmware's file, or 0.
uint32_t malloc_address, realloc_address;
// By a block's address divided by 4, the calls that last gave it its size.
Chain heap_owners[LARGEST_RAM / SMALLEST_BLOCK];
Chain socket_owners[SOCKETS], resources_caller;
// Where the stack stood at the last allocation, unless that was a task's.
uint16_t heap_stack_pointer;
unsigned heap_failures, resources_resets;

static Chain allocating;
static unsigned allocating_depth;
// A search for a free socket reads their states in order. It is known by an OPEN that followed one.
static struct {
  uint64_t known[MOST_SEARCHES], at_first_socket, last, last_at;
  unsigned known_count, reports;
  bool is_unanswered;
} searches;

// By the address reached, not by the call: `new` ends with a jump to malloc().
void resources_follow_jump(void) {
  bool is_entry = avr->pc && (avr->pc == malloc_address || avr->pc == realloc_address);
  if (!is_entry || allocating_depth) return;
  calls_copy(&allocating);
  if (!watch_task_floor) heap_stack_pointer = word_at(avr->data + R_SPL);
  allocating_depth = calls_depth();
}

void resources_follow_return(void) {
  if (calls_depth() >= allocating_depth) return;
  allocating_depth = 0;
  uint16_t block = word_at(avr->data + 24);
  if (block > avr->ramend) return;
  if (block) heap_owners[block / SMALLEST_BLOCK] = allocating;
  heap_failures += !block;
}

static void report(bool found_no_socket) {
  calls_copy(&resources_caller);
  hooks.resources(found_no_socket);
}

static bool is_known_search(uint64_t digest) {
  for (unsigned i = 0; i < searches.known_count; i++) {
    if (searches.known[i] == digest) return true;
  }
  return false;
}

static void follow_search(unsigned socket) {
  uint64_t digest = calls_digest() + avr->pc;
  bool is_search = socket == 1 && digest == searches.at_first_socket;
  searches.at_first_socket = socket ? 0 : digest;
  if (!is_search) return;
  searches.last = digest;
  searches.last_at = avr->cycle;
  if (!is_known_search(digest)) return;
  if (searches.is_unanswered && searches.reports < MOST_REPORTS) searches.reports++, report(true);
  searches.is_unanswered = true;
}

static void follow_open(unsigned socket) {
  calls_copy(&socket_owners[socket]);
  searches.is_unanswered = false;
  bool was_sought = searches.last && avr->cycle - searches.last_at < SEARCH_CYCLES;
  if (socket && was_sought && searches.known_count < MOST_SEARCHES &&
      !is_known_search(searches.last)) {
    searches.known[searches.known_count++] = searches.last;
  }
}

void resources_follow_socket(unsigned socket, uint8_t offset, bool write, uint8_t value) {
  if (!machine_is_watched) return;
  if (!write && offset == STATE) follow_search(socket);
  if (write && offset == COMMAND && value == OPEN) follow_open(socket);
  if (write && offset == COMMAND && value == CONNECT) searches.reports = 0, report(false);
}

void resources_reset(void) {
  allocating_depth = heap_failures = heap_stack_pointer = 0;
  resources_resets++;
  memset(&searches, 0, sizeof searches);
}
