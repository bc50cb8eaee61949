// One file on an EMPTY FAT32 SDHC card, so that the examples build without Arduino's SD library.
// It refuses a card that holds any other file.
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
    if (!load(fat)) return false;
    bool isFree = !field(4 * FIRST);
    if (!load(root) || sector[entry() + ENTRY]) return false;
    return sector[entry()] ? isListed() : isFree;
  }

  // Starts the file again.
  void truncate() { size = 0; }

  size_t write(uint8_t byte) override {
    if (size / 512 >= uint32_t(128 - FIRST) * clusterSectors) return 0;
    sector[size % 512] = byte;
    return ++size % 512 || store(dataSector(size - 1));
  }

  bool close() {
    if ((size % 512 && !store(dataSector(size))) || !load(fat)) return false;
    uint8_t clusters = (size + 512L * clusterSectors - 1) / (512L * clusterSectors);
    for (uint8_t i = 0; i < 128 - FIRST; i++) {
      field(4 * (FIRST + i)) = i + 1 < clusters ? FIRST + i + 1 : i < clusters ? 0x0FFFFFFF : 0;
    }
    if (!store(fat) || !store(fat + fatSectors) || !load(root)) return false;
    uint8_t entry = this->entry();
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
  enum { SELECT = 4, ROOT = 2, FIRST = 3, ENTRY = 32 };

  uint8_t sector[512], clusterSectors;
  uint32_t fat, fatSectors, root, size = 0, position, hertz = 250000;
  const char* name;

  uint32_t& field(uint16_t offset) { return *reinterpret_cast<uint32_t*>(sector + offset); }

  // Both are for the root's sector, whose first entry may be the volume's label.
  uint8_t entry() { return sector[11] == 8 ? ENTRY : 0; }
  bool isListed() { return !memcmp(sector + entry(), name, 11); }

  uint32_t dataSector(uint32_t offset) { return root + clusterSectors + offset / 512; }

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
