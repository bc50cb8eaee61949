// The two kinds of SPI frame that WIZnet's chips take. Registers are read here and written in
// chip.py.
#include "core.h"

enum { SOCKETS = 8, MEMORY_SIZE = 1 << 14, STATE = 0x03, RX_SIZE_LOW = 0x27 };
enum { MAC_ADDRESS = 0x09, W5100S_VERSION = 0x80 };
enum { COMMON, SOCKET_REGISTERS, TX_MEMORY, RX_MEMORY };
// A byte takes 18 cycles at 8 MHz, and a loop that polls SPIF a few more.
enum { SHORTEST_POLLED_BYTE = 20 };

// See ChipModel in chips.py.
bool chip_has_block_frames, chip_takes_bursts;
unsigned chip_common_size;
// Whether the chip may still turn into another, if the driver shows that it wants one.
bool chip_is_undecided;
// A chip that is missing, or held in reset, reads as this byte; -1 for one that works.
int chip_silence = -1;
bool chip_kept_silent;
// Whether a data byte comes out late by one bit if it follows the byte before it without a pause.
bool chip_needs_gap;
// Whether Python has a turn just before a state, or the second byte of a size, is read.
bool chip_reports_polls;
// Block 0 is the common one, and block n + 1 that of socket n.
uint8_t chip_registers[1 + SOCKETS][256];
// For sending, then for receiving.
uint8_t chip_memory[2][MEMORY_SIZE];
uint16_t chip_ring_base[2][SOCKETS], chip_ring_size[2][SOCKETS];

// Where and when the receive memory was last read. Peeking at one byte again does not count.
unsigned chip_read_address;
uint64_t chip_read_at;
// When the firmware last asked a TCP socket for its state or for what has come.
uint64_t chip_polled_at;

static uint8_t header[3];
static unsigned position;
static uint64_t last_byte_at;

static bool is_tcp(int block) { return (chip_registers[block][0] & 0x0F) == 1; }

static uint8_t access_register(int block, uint8_t offset, bool write, uint8_t in) {
  if (block) resources_follow_socket(block - 1, offset, write, in);
  if (write) {
    idle_forget();
    hooks.chip_write(block, offset, in);
  } else if (block && (offset == STATE || offset == RX_SIZE_LOW)) {
    if (is_tcp(block)) chip_polled_at = avr->cycle;
    if (chip_reports_polls) {
      idle_forget();
      hooks.chip_poll(block, offset);
    }
  }
  return chip_registers[block][offset];
}

static void note_transfer(int direction, unsigned address) {
  for (unsigned socket = 0; counting && socket < SOCKETS; socket++) {
    if (address - chip_ring_base[direction][socket] < chip_ring_size[direction][socket]) {
      calls_note_transfer((is_tcp(1 + socket) ? TCP_SEND : UDP_SEND) + direction);
      return;
    }
  }
}

static uint8_t access_memory(int direction, unsigned address, bool write, uint8_t in) {
  uint8_t* cell = &chip_memory[direction][address % MEMORY_SIZE];
  if (write) {
    *cell = in;
    note_transfer(direction, address);
  } else if (direction && address != chip_read_address) {
    chip_read_address = address;
    chip_read_at = avr->cycle;
    idle_forget();
    note_transfer(direction, address);
  }
  return *cell;
}

static bool is_w5100_frame(void) { return header[0] == 0xF0 || header[0] == 0x0F; }

static uint8_t w5100_data(uint8_t in) {
  if (!is_w5100_frame()) return 0;
  bool write = header[0] == 0xF0;
  unsigned address = (header[1] << 8 | header[2]) + position - 4;
  uint8_t value = 0;
  if (position > 4 && !chip_takes_bursts) {
    violation("a W5100 frame is four bytes: raise its chip select after each");
  } else if (address < chip_common_size) {
    value = access_register(0, address, write, in);
  } else if (address >= 0x400 && address < 0x800) {
    value = access_register(address / 0x100 - 3, address, write, in);
  } else if (address >= 0x4000 && address < 0x8000) {
    value = access_memory(address >= 0x6000, address % 0x2000, write, in);
  } else if (address >= 0x8000) {
    violation("the W5100 was addressed past the end of its receive ring");
  }
  return write ? 3 : value;
}

static uint8_t w5500_data(uint8_t in) {
  uint16_t address = (header[0] << 8 | header[1]) + position - 4;
  bool write = header[2] & 4;
  int socket = header[2] >> 5, kind = header[2] >> 3 & 3;
  if (kind == COMMON || kind == SOCKET_REGISTERS) {
    if (address >= chip_common_size || (kind == COMMON && socket)) return 0;
    return access_register(kind == COMMON ? 0 : 1 + socket, address, write, in);
  }
  int direction = kind == RX_MEMORY;
  unsigned offset = address & (chip_ring_size[direction][socket] - 1);
  return access_memory(direction, chip_ring_base[direction][socket] + offset, write, in);
}

// Drivers that know several chips probe for each in the mode register alone, at address 0.
static void follow_driver(void) {
  bool is_registers = header[2] >> 3 == COMMON || (header[2] >> 3 & 3) == SOCKET_REGISTERS;
  bool is_block_frame = !header[0] && header[1] < 0x40 && is_registers && !(header[2] & 3);
  if (is_block_frame && header[1]) {
    hooks.chip_other_driver(true);
  } else if (header[0] == 0x0F && !header[1] && header[2] == W5100S_VERSION) {
    hooks.chip_other_driver(false);
  } else if (header[0] == 0xF0 && !header[1] && header[2] == MAC_ADDRESS) {
    chip_is_undecided = false;
  }
}

uint8_t chip_exchange(uint8_t in) {
  bool is_hurried = avr->cycle - last_byte_at < SHORTEST_POLLED_BYTE;
  last_byte_at = avr->cycle;
  position++;
  if (position <= sizeof header) header[position - 1] = in;
  if (position == sizeof header && chip_is_undecided) follow_driver();
  if (chip_silence >= 0) {
    chip_kept_silent = true;
    return chip_silence;
  }
  if (position <= sizeof header) return position - !chip_has_block_frames;
  uint8_t out = chip_has_block_frames ? w5500_data(in) : w5100_data(in);
  if (!chip_needs_gap || !is_hurried) return out;
  hooks.chip_misread();
  return out >> 1;
}

void chip_select(bool selected) {
  if (selected) position = 0;
}
