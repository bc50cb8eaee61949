// As much of the Ethernet library's interface as TagRig's example uses, on TinyShield.
#pragma once

#include <TinyEthernet.h>

struct EthernetClient : TinyClient {
  using TinyClient::read;

  bool connect(const char* host, uint16_t port) {
    IPAddress address;
    return address.fromString(host) && TinyClient::connect(address, port);
  }

  int read(uint8_t* buffer, size_t size) {
    size_t count = 0;
    while (count < size && available()) buffer[count++] = read();
    return count;
  }
};

static struct {
  bool begin(const uint8_t* mac) { return TinyClient().begin(mac, localIP()), true; }
  IPAddress localIP() { return IPAddress(127, 0, 0, 9); }
  void maintain() {}
} Ethernet;
