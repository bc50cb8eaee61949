// Writes the MAC address of each chip whose signature row is on standard input.
#include <cstdio>

#include "TagRigMac.h"

uint8_t signature_row[32];

int main() {
  for (uint8_t mac[6]; fread(signature_row, sizeof signature_row, 1, stdin);) {
    tagrig::makeMac(mac);
    fwrite(mac, sizeof mac, 1, stdout);
  }
}
