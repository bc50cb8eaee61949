#include "net/wiznet.h"

#include "base/spi.h"
#include "base/waiting.h"

namespace wiznet {

Chip chip;
bool is_polled;

namespace {

constexpr uint8_t kW5100RxSizes = 0x1A, kW5100TxSizes = 0x1B;
constexpr uint16_t kW5100Socket = 0x0400, kW5100Tx = 0x4000, kW5100Rx = 0x6000;
constexpr uint8_t kW5100Read = 0x0F, kW5100Write = 0xF0;
constexpr uint8_t kW5500Version = 0x39, kW5500RxKilobytes = 0x1E;
constexpr uint8_t kW5500Socket = 0x08, kW5500Tx = 0x10, kW5500Rx = 0x18, kW5500Write = 0x04;
constexpr uint8_t kW5500NextSocket = 0x20;
constexpr uint8_t kReset = 0x80;
// What the mode reads after a reset; 0 on the other chips.
constexpr uint8_t kW5100sMode = 0x03;
// The shield's supervisor holds the chip in reset for up to 560 ms, and a W5500 has been seen to
// need up to 200 ms for a soft reset.
constexpr uint16_t kWakeLimit = 1000, kResetLimit = 300;

void start_frame(uint8_t first, uint8_t second, uint8_t third) {
  spi::select_ethernet();
  spi::transfer(first);
  spi::transfer(second);
  spi::transfer(third);
}

uint8_t end_frame(uint8_t value) {
  value = spi::transfer(value);
  spi::deselect_ethernet();
  return value;
}

uint8_t access(uint8_t address, uint8_t value, bool writing) {
  const bool of_socket = address & kOfSocket;
  address &= ~kOfSocket;
  if (chip != Chip::kW5500) {
    start_frame(writing ? kW5100Write : kW5100Read, of_socket ? kW5100Socket >> 8 : 0, address);
  } else {
    start_frame(0, address, (of_socket ? kW5500Socket : 0) | (writing ? kW5500Write : 0));
  }
  return end_frame(value);
}

bool keeps(uint8_t value) {
  write(kGateway, value);
  return read(kGateway) == value;
}

bool detect_and_reset() {
  // The W5500 first: it could take a W5100's frame for a write.
  chip = Chip::kW5500;
  if (read(kW5500Version) != 4) chip = Chip::kW5100;
  write(kMode, kReset);
  const Deadline deadline(kResetLimit);
  uint8_t mode;
  while ((mode = read(kMode)) & kReset) {
    if (deadline.has_passed()) return false;
  }
  if (mode == kW5100sMode) chip = Chip::kW5100s;
  // A missing chip can read as zeros.
  return keeps(0x5A) && keeps(0xA5);
}

void give_memory_to_socket_0() {
  if (chip != Chip::kW5500) {
    write(kW5100RxSizes, 0x03);
    write(kW5100TxSizes, 0x55);
    return;
  }
  for (uint8_t socket = 8; socket--;) {
    start_frame(0, kW5500RxKilobytes, socket * kW5500NextSocket | kW5500Socket | kW5500Write);
    end_frame(socket ? 0 : kRxSize / 1024);
  }
}

// Assembly for speed: the W5100 moves one byte a frame, and this loop is where a download's time
// goes. Each SPI byte gets 18 cycles, and the loop's own work is done while they pass.
void read_w5100(uint16_t address, uint8_t* data, uint8_t length) {
  uint8_t count;
  asm volatile(
      ".macro pause cycles\n"
      "   ldi %[count], \\cycles / 3\n"
      "9: dec %[count]\n"
      "   brne 9b\n"
      "   .rept \\cycles %% 3\n nop\n .endr\n"
      ".endm\n"
      "   cbi %[port], %[select]\n"
      "   out %[spdr], %[read]\n"
      "   rjmp 2f\n"
      "1: sbi %[port], %[select]\n"
      "   in __tmp_reg__, %[spdr]\n"
      "   cbi %[port], %[select]\n"
      "   out %[spdr], %[read]\n"
      "   st %a[data]+, __tmp_reg__\n"
      "2: pause 15\n"
      "   out %[spdr], %B[address]\n"
      "   pause 17\n"
      "   out %[spdr], %A[address]\n"
      "   adiw %[address], 1\n"
      "   pause 15\n"
      "   out %[spdr], __zero_reg__\n"
      "   pause 14\n"
      "   dec %[length]\n"
      "   brne 1b\n"
      "   nop\n"
      "   sbi %[port], %[select]\n"
      "   in __tmp_reg__, %[spdr]\n"
      "   st %a[data], __tmp_reg__\n"
      ".purgem pause\n"
      : [address] "+w"(address), [data] "+e"(data), [length] "+r"(length), [count] "=&d"(count)
      : [read] "r"(kW5100Read), [spdr] "I"(_SFR_IO_ADDR(SPDR)), [port] "I"(_SFR_IO_ADDR(PORTB)),
        [select] "I"(ETHERNET_SELECT_BIT)
      : "memory");
  spi::end_counted_bytes();
}

// `block` is for a W5500, which ignores the bits of an address above its ring's size. A polled read
// is of one byte.
void read_bytes(uint16_t address, uint8_t block, uint8_t* data, uint8_t length) {
  if (chip == Chip::kW5500) {
    start_frame(address >> 8, address, block);
  } else if (chip == Chip::kW5100s || is_polled) {
    start_frame(kW5100Read, address >> 8, address);
  } else {
    return read_w5100(address, data, length);
  }
  if (is_polled) {
    *data = spi::receive();
  } else {
    spi::receive(data, length);
  }
  spi::deselect_ethernet();
}

// Tried on the gateway and the mask, which mean nothing yet.
bool counted_reads_agree() {
  uint8_t pattern = 0, bytes[8];
  do {
    for (uint8_t i = 0; i < sizeof bytes; i++) write(kGateway + i, pattern += 0x95);
    read_bytes(kGateway, 0, bytes, sizeof bytes);
    for (uint8_t i = 0; i < sizeof bytes; i++) {
      if (bytes[i] != read(kGateway + i)) return false;
    }
  } while (pattern);
  return true;
}

}  // namespace

bool begin(const uint8_t* mac) {
  const Deadline deadline(kWakeLimit);
  while (!detect_and_reset()) {
    if (deadline.has_passed()) return false;
  }
  is_polled = false;
  is_polled = !counted_reads_agree();
  give_memory_to_socket_0();
  for (uint8_t i = 0; i < 6; i++) write(kMac + i, mac[i]);
  return true;
}

void set_addresses(const Addresses& addresses) {
  write32(kOwnAddress, addresses.own);
  write32(kMask, addresses.mask);
  write32(kGateway, addresses.gateway);
}

uint8_t read(uint8_t address) { return access(address, 0, false); }

uint16_t read16(uint8_t address) {
  const uint8_t high = read(address);
  return high << 8 | read(address + 1);
}

void write(uint8_t address, uint8_t value) { access(address, value, true); }

void write16(uint8_t address, uint16_t value) {
  write(address, value >> 8);
  write(address + 1, value);
}

void write32(uint8_t address, uint32_t value) {
  write16(address, value >> 16);
  write16(address + 2, value);
}

void write_tx(uint16_t pointer, uint8_t value) {
  if (chip == Chip::kW5500) {
    start_frame(pointer >> 8, pointer, kW5500Tx | kW5500Write);
  } else {
    start_frame(kW5100Write, (kW5100Tx + pointer % kTxSize) >> 8, pointer);
  }
  end_frame(value);
}

void read_rx(uint16_t pointer, uint8_t* data, uint8_t length) {
  while (length) {
    const uint16_t offset = pointer % kRxSize, before_wrap = kRxSize - offset;
    const uint8_t count = is_polled ? 1 : length < before_wrap ? length : before_wrap;
    read_bytes(kW5100Rx + offset, kW5500Rx, data, count);
    pointer += count;
    data += count;
    length -= count;
  }
}

}  // namespace wiznet
