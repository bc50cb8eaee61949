// Saves a page once, in blocks, and decodes chunks.
#include <Ethernet.h>
#include <SD.h>

uint8_t mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient client;
File file;
long length;
bool isChunked;

bool waitForData() {
  unsigned long start = millis();
  while (!client.available()) {
    if (!client.connected()) return false;
    if (millis() - start > 8000) return false;
    delay(1);
  }
  return true;
}

bool readLine(char* line, uint8_t size) {
  uint8_t used = 0;
  while (waitForData()) {
    char c = client.read();
    if (c == '\n') {
      line[used] = 0;
      return true;
    }
    if (c != '\r' && used + 1 < size) line[used++] = c;
  }
  return false;
}

bool readHeaders() {
  char line[48];
  if (!readLine(line, sizeof line) || strncmp(line, "HTTP/1.", 7)) return false;
  if (atoi(line + 9) != 200) return false;
  length = -1;
  isChunked = false;
  while (readLine(line, sizeof line)) {
    if (!line[0]) return true;
    if (!strncasecmp(line, "Content-Length:", 15)) length = atol(line + 15);
    if (!strncasecmp(line, "Transfer-Encoding:", 18)) isChunked = true;
    if (!strncasecmp(line, "Content-Encoding:", 17) && strcasestr(line, "gzip")) return false;
  }
  return false;
}

bool copyBytes(long count) {
  uint8_t block[64];
  while (count != 0) {
    if (!waitForData()) return count < 0 && !client.connected();
    int got = client.read(block, count > 0 && count < 64 ? count : 64);
    if (file.write(block, got) != got) return false;
    if (count > 0) count -= got;
  }
  return true;
}

bool copyChunks() {
  char line[16];
  while (readLine(line, sizeof line)) {
    long size = strtol(line, NULL, 16);
    if (size == 0) return true;
    if (!copyBytes(size) || !readLine(line, sizeof line)) break;
  }
  return false;
}

bool download() {
  if (!client.connect("files.example.com", 80)) return false;
  client.print(F("GET /list HTTP/1.1\r\nHost: files.example.com\r\nConnection: close\r\n\r\n"));
  if (!readHeaders()) return false;
  SD.remove("LIST.TXT");
  file = SD.open("LIST.TXT", FILE_WRITE);
  if (!file) return false;
  bool isWhole = isChunked ? copyChunks() : copyBytes(length);
  file.close();
  return isWhole;
}

void setup() {
  Serial.begin(115200);
  pinMode(4, OUTPUT);
  digitalWrite(4, HIGH);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
  SD.begin(4);
  bool isSaved = download();
  client.stop();
  Serial.println(isSaved ? F("Saved.") : F("Failed."));
}

void loop() {}
