// The SD card's side of the wire: it gathers commands and blocks, and sends what card.py answers.
#include <string.h>

#include "core.h"

enum { COMMAND_SIZE = 6, BLOCK_SIZE = 512 + 2, START_TOKEN = 0xFE };
enum { NEXT_BLOCK_TOKEN = 0xFC, STOP_TOKEN = 0xFD };
enum { LISTENING, IN_COMMAND, AWAITING_TOKEN, IN_BLOCK };

bool card_present;
bool card_initialised;
bool card_drives_miso;
// Inside CMD18 and CMD25.
bool card_reads_on, card_writes_on;
// The clock of the last byte.
unsigned card_hertz;
unsigned card_idle_bytes;
uint64_t card_busy_until;
// The board is reset after this many bytes of the block now being written; 0 for never.
unsigned card_reset_at_byte;

static int state;
static uint8_t input[BLOCK_SIZE];
static unsigned input_length;
static struct {
  uint8_t bytes[BLOCK_SIZE + 32];
  unsigned length, sent;
  unsigned late_from;  // The bytes from here on are not ready before `ready_at`.
  uint64_t ready_at;
} answer;

void card_answer(const uint8_t* bytes, unsigned length, unsigned late_from, uint64_t ready_at) {
  memcpy(answer.bytes, bytes, length);
  answer.length = length;
  answer.sent = 0;
  answer.late_from = late_from;
  answer.ready_at = ready_at;
}

void card_await_block(void) { state = AWAITING_TOKEN; }

void card_power_on(void) {
  state = LISTENING;
  answer.length = card_idle_bytes = card_reset_at_byte = card_busy_until = 0;
  card_initialised = card_drives_miso = card_reads_on = card_writes_on = false;
}

void card_idle_clocks(void) { card_idle_bytes += card_idle_bytes < 1000; }

void card_select(bool selected) {
  if (selected || !card_present) return;
  if (state == IN_BLOCK) violation("the card's chip select rose inside a block");
  if (!card_reads_on) answer.length = 0;
  if (state == IN_COMMAND) state = LISTENING;
}

static void take(uint8_t in) {
  if (state == IN_BLOCK) {
    input[input_length++] = in;
    if (input_length == card_reset_at_byte) {
      card_reset_at_byte = 0;
      machine_request_reset();
    }
    if (input_length == BLOCK_SIZE) {
      state = card_writes_on ? AWAITING_TOKEN : LISTENING;
      hooks.card_block(input);
    }
  } else if (state == IN_COMMAND) {
    input[input_length++] = in;
    if (input_length == COMMAND_SIZE) {
      state = LISTENING;
      hooks.card_command(input);
    }
  } else if (card_writes_on && in == STOP_TOKEN) {
    state = LISTENING;
    card_writes_on = false;
  } else if (state == AWAITING_TOKEN && in == (card_writes_on ? NEXT_BLOCK_TOKEN : START_TOKEN)) {
    state = IN_BLOCK;
    input_length = 0;
    hooks.card_block_start();
  } else if ((in & 0xC0) == 0x40) {
    state = IN_COMMAND;
    card_reads_on = card_writes_on = false;
    input[0] = in;
    input_length = 1;
  }
}

uint8_t card_exchange(uint8_t in, unsigned hertz) {
  if (!card_present) return 0xFF;
  idle_forget();
  card_drives_miso = true;
  card_hertz = hertz;
  if (card_reads_on && answer.sent == answer.length) hooks.card_next_block();
  uint8_t out = 0xFF;
  if (answer.sent < answer.length) {
    if (answer.sent < answer.late_from || avr->cycle >= answer.ready_at) {
      out = answer.bytes[answer.sent++];
    }
  } else if (avr->cycle < card_busy_until) {
    if (in != 0xFF) violation("the card was sent a command while it was busy");
    return 0;
  }
  if (state == IN_COMMAND && !card_initialised && hertz > 400000) {
    forgiven_violation("the card was clocked above 400 kHz before it was initialised");
  }
  take(in);
  return out;
}
