// One TCP connection on a W5100, so that the examples build without Arduino's Ethernet library.
// Its functions are named and behave as that library's do.
#pragma once

#include <Arduino.h>
#include <IPAddress.h>
#include <SPI.h>

class TinyClient : public Print {
 public:
  // The gateway is the address's .1, and the mask has 24 bits.
  void begin(const uint8_t* mac, IPAddress address) {
    digitalWrite(CARD_SELECT, HIGH);
    digitalWrite(SELECT, HIGH);
    pinMode(CARD_SELECT, OUTPUT);
    pinMode(SELECT, OUTPUT);
    SPI.begin();
    delay(560);  // The shield holds the chip in reset.
    put(MODE, 0x80);
    delay(20);
    for (uint8_t i = 0; i < 6; i++) put(MAC + i, mac[i]);
    putAddress(ADDRESS, address);
    putAddress(MASK, IPAddress(255, 255, 255, 0));
    address[3] = 1;
    putAddress(GATEWAY, address);
  }

  bool connect(IPAddress server, uint16_t port) {
    put(SOCKET_MODE, 0x21);
    putWord(SOURCE_PORT, ++sourcePort);
    command(OPEN);
    putAddress(PEER, server);
    putWord(PEER_PORT, port);
    command(CONNECT);
    for (uint8_t state; (state = get(STATE)) != CLOSED; delay(1)) {
      if (state == ESTABLISHED || state == CLOSE_WAIT) return true;
    }
    return false;
  }

  // True while data may still come, or is still unread.
  bool connected() { return get(STATE) == ESTABLISHED || available(); }

  int available() { return unread ? unread : unread = getWord(RX_SIZE); }

  int read() {
    if (!available()) return -1;
    if (!taken) next = getWord(RX_READ);
    uint8_t byte = get(RX_MEMORY + next++ % RING);
    if (++taken == 128 || unread == 1) {
      putWord(RX_READ, next);
      command(RECEIVE);
      taken = 0;
    }
    unread--;
    return byte;
  }

  size_t write(uint8_t byte) override { return write(&byte, 1); }

  size_t write(const uint8_t* data, size_t length) override {
    uint16_t end = getWord(TX_WRITE);
    for (size_t i = 0; i < length; i++) put(TX_MEMORY + end++ % RING, data[i]);
    putWord(TX_WRITE, end);
    command(SEND);
    while (!(get(FLAGS) & SEND_OK)) {
      if (get(STATE) == CLOSED) return 0;
    }
    put(FLAGS, SEND_OK);
    return length;
  }

  void stop() {
    command(DISCONNECT);
    for (uint16_t ms = 0; ms < 1000 && get(STATE) != CLOSED; ms++) delay(1);
    command(CLOSE);
    unread = taken = 0;
  }

 private:
  enum { CARD_SELECT = 4, SELECT = 10, RING = 2048, TX_MEMORY = 0x4000, RX_MEMORY = 0x6000 };
  enum { MODE = 0, GATEWAY = 1, MASK = 5, MAC = 9, ADDRESS = 15 };
  enum { SOCKET_MODE = 0x400, COMMAND, FLAGS, STATE, SOURCE_PORT, PEER = 0x40C, PEER_PORT = 0x410 };
  enum { TX_WRITE = 0x424, RX_SIZE = 0x426, RX_READ = 0x428 };
  enum { OPEN = 1, CONNECT = 4, DISCONNECT = 8, CLOSE = 0x10, SEND = 0x20, RECEIVE = 0x40 };
  enum { CLOSED = 0, ESTABLISHED = 0x17, CLOSE_WAIT = 0x1C, SEND_OK = 0x10 };

  uint16_t sourcePort = 49151, next = 0, unread = 0;
  uint8_t taken = 0;

  uint8_t frame(uint8_t operation, uint16_t address, uint8_t byte) {
    SPI.beginTransaction(SPISettings(8000000, MSBFIRST, SPI_MODE0));
    digitalWrite(SELECT, LOW);
    SPI.transfer(operation);
    SPI.transfer16(address);
    byte = SPI.transfer(byte);
    digitalWrite(SELECT, HIGH);
    SPI.endTransaction();
    return byte;
  }

  uint8_t get(uint16_t address) { return frame(0x0F, address, 0); }

  void put(uint16_t address, uint8_t byte) { frame(0xF0, address, byte); }

  // The register can change between its two bytes.
  uint16_t getWord(uint16_t address) {
    for (uint16_t earlier = 0xFFFF;;) {
      uint16_t value = get(address) << 8;
      value |= get(address + 1);
      if (value == earlier) return value;
      earlier = value;
    }
  }

  void putWord(uint16_t address, uint16_t value) {
    put(address, value >> 8);
    put(address + 1, value);
  }

  void putAddress(uint16_t address, IPAddress value) {
    for (uint8_t i = 0; i < 4; i++) put(address + i, value[i]);
  }

  void command(uint8_t code) {
    put(COMMAND, code);
    while (get(COMMAND)) continue;
  }
};
