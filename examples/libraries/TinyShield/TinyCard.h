// One file on a FAT32 SDHC card, so that the examples build without Arduino's SD library.
// The file lies in the clusters of the FAT's second sector. A card that uses them is refused.
#pragma once

#include <Arduino.h>
#include <SPI.h>

class TinyFile : public Print {
 public:
  // `name` is padded as in the directory: "DATA    TXT". Call TinyClient::begin first.
  bool create(const char* name) {
    this->name = name;
    size = 0;
    if (!startCard() || !load(0)) return false;
    uint32_t volume = field(454);
    if (!load(volume) || memcmp(sector + 82, "FAT32", 5) || field(44) != ROOT) return false;
    clusterSectors = sector[13];
    fat = volume + uint16_t(field(14));
    fatSectors = field(36);
    root = fat + 2 * fatSectors;
    if (!load(fat + 1)) return false;
    uint8_t used = 0;
    for (uint8_t i = 0; i < CLUSTERS; i++) used += field(4 * i) != 0;
    if (!load(root) || entry() == 512) return false;
    return used == (isListed() ? clustersFor(field(entry() + 28)) : 0) && (!used || isOurs());
  }

  // Starts the file again.
  void truncate() { size = 0; }

  size_t write(uint8_t byte) override {
    if (size / 512 >= uint32_t(CLUSTERS) * clusterSectors) return 0;
    sector[size % 512] = byte;
    return ++size % 512 || store(dataSector(size - 1));
  }

  bool close() {
    if (size % 512 && !store(dataSector(size))) return false;
    uint8_t clusters = clustersFor(size);
    for (uint8_t i = 0; i < CLUSTERS; i++) {
      field(4 * i) = i + 1 < clusters ? FIRST + i + 1 : i < clusters ? 0x0FFFFFFF : 0;
    }
    if (!store(fat + 1) || !store(fat + fatSectors + 1) || !load(root)) return false;
    uint16_t entry = this->entry();
    memset(sector + entry, 0, ENTRY);
    memcpy(sector + entry, name, 11);
    sector[entry + 11] = 0x20;
    sector[entry + 26] = size ? FIRST : 0;
    field(entry + 28) = size;
    return store(root);
  }

  // For reading the file as it was last closed. False if there is none.
  bool open() {
    if (!load(root) || !isListed()) return false;
    size = field(entry() + 28);
    position = 0;
    return true;
  }

  int read() {
    if (position == size || (position % 512 == 0 && !load(dataSector(position)))) return -1;
    return sector[position++ % 512];
  }

 private:
  enum { SELECT = 4, ROOT = 2, FIRST = 128, CLUSTERS = 128, ENTRY = 32 };

  uint8_t sector[512], clusterSectors;
  uint32_t fat, fatSectors, root, size = 0, position, hertz = 250000;
  const char* name;

  uint32_t& field(uint16_t offset) { return *reinterpret_cast<uint32_t*>(sector + offset); }

  // These three are for the root's first sector. The file's entry, else a free one, else 512.
  uint16_t entry() {
    uint16_t free = 512;
    for (uint16_t at = 0; at < 512; at += ENTRY) {
      if (!memcmp(sector + at, name, 11)) return at;
      if (free == 512 && (sector[at] == 0 || sector[at] == 0xE5)) free = at;
    }
    return free;
  }
  bool isListed() { return entry() < 512 && !memcmp(sector + entry(), name, 11); }
  bool isOurs() { return uint16_t(field(entry() + 26)) == FIRST && !uint16_t(field(entry() + 20)); }

  uint32_t clustersFor(uint32_t bytes) {
    return (bytes + 512L * clusterSectors - 1) / (512L * clusterSectors);
  }

  uint32_t dataSector(uint32_t offset) {
    return root + uint32_t(FIRST - ROOT) * clusterSectors + offset / 512;
  }

  bool await(uint8_t wanted) {
    for (uint32_t start = millis(); millis() - start < 3000;) {
      if (SPI.transfer(0xFF) == wanted) return true;
    }
    return false;
  }

  uint8_t command(uint8_t index, uint32_t argument, uint8_t crc = 0xFF) {
    SPI.beginTransaction(SPISettings(hertz, MSBFIRST, SPI_MODE0));
    digitalWrite(SELECT, LOW);
    await(0xFF);
    SPI.transfer(0x40 | index);
    for (int8_t shift = 24; shift >= 0; shift -= 8) SPI.transfer(argument >> shift);
    SPI.transfer(crc);
    uint8_t answer = 0xFF;
    for (uint8_t i = 0; i < 16 && answer & 0x80; i++) answer = SPI.transfer(0xFF);
    return answer;
  }

  bool release(bool result) {
    digitalWrite(SELECT, HIGH);
    SPI.transfer(0xFF);
    SPI.endTransaction();
    return result;
  }

  bool startCard() {
    SPI.beginTransaction(SPISettings(hertz, MSBFIRST, SPI_MODE0));
    for (uint8_t i = 0; i < 10; i++) SPI.transfer(0xFF);
    SPI.endTransaction();
    if (!release(command(0, 0, 0x95) == 1)) return false;
    bool isVersion2 = command(8, 0x1AA, 0x87) == 1;
    for (uint8_t i = 0; i < 4; i++) SPI.transfer(0xFF);
    if (!release(isVersion2)) return false;
    for (uint32_t start = millis(); millis() - start < 2000;) {
      release(command(55, 0));
      if (release(command(41, 1L << 30) == 0)) return hertz = 4000000;
    }
    return false;
  }

  bool load(uint32_t number) {
    if (command(17, number) || !await(0xFE)) return release(false);
    for (uint8_t& byte : sector) byte = SPI.transfer(0xFF);
    SPI.transfer16(0xFFFF);
    return release(true);
  }

  bool store(uint32_t number) {
    if (command(24, number)) return release(false);
    SPI.transfer16(0xFFFE);
    for (uint8_t byte : sector) SPI.transfer(byte);
    SPI.transfer16(0xFFFF);
    return release((SPI.transfer(0xFF) & 0x1F) == 5 && await(0xFF));
  }
};
