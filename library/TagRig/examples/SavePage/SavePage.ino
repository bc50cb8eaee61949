// Saves a page on the SD card, with Arduino's Ethernet and SD libraries, and lets tagrig test that.
#include <Ethernet.h>
#include <SD.h>
#include <TagRig.h>
#include <TagRigMac.h>

const uint8_t CARD_SELECT = 4;
const unsigned long TIMEOUT = 10000;
const char FILE_NAME[] = "PAGE.HTM";
EthernetClient client;

// False if the connection has ended or stays silent.
bool awaitData() {
  for (unsigned long start = millis(); !client.available(); delay(1)) {
    if (!client.connected() || millis() - start > TIMEOUT) return false;
  }
  return true;
}

// A line of the reply's headers, in lower case and cut to the buffer.
bool readLine(char* line, uint8_t size) {
  for (uint8_t length = 0; awaitData();) {
    int c = client.read();
    line[length] = 0;
    if (c == '\n') return true;
    if (c != '\r' && length + 1 < size) line[length++] = tolower(c);
  }
  return false;
}

// Whether the page follows. Its `length` is -1 if the headers do not tell.
bool readHeaders(long& length) {
  char line[40];
  length = -1;
  if (!readLine(line, sizeof line) || strncmp_P(line, PSTR("http/1."), 7)) return false;
  if (strlen(line) < 12 || atoi(line + 9) != 200) return false;
  while (readLine(line, sizeof line)) {
    if (!line[0]) return true;
    if (!strncmp_P(line, PSTR("content-length:"), 15)) length = atol(line + 15);
    if (!strncmp_P(line, PSTR("content-encoding:"), 17) && strstr_P(line, PSTR("gzip"))) break;
  }
  return false;
}

bool copyBody(long length, File& file) {
  uint8_t buffer[32];
  while (length && awaitData()) {
    size_t wanted = length > 0 && length < long(sizeof buffer) ? length : sizeof buffer;
    int count = client.read(buffer, wanted);
    if (count <= 0 || file.write(buffer, count) != size_t(count)) return false;
    if (length > 0) length -= count;
  }
  return length == 0 || (length < 0 && !client.connected());
}

bool savePage(const char* host, uint16_t port, const char* path) {
  if (!client.connect(host, port)) return false;
  // To HTTP/1.0 a server sends no chunks.
  client.print(F("GET "));
  client.print(path);
  client.print(F(" HTTP/1.0\r\nHost: "));
  client.print(host);
  client.print(':');
  client.print(port);
  client.print(F("\r\n\r\n"));

  long length;
  bool isSaved = false;
  if (readHeaders(length)) {
    SD.remove(FILE_NAME);
    File file = SD.open(FILE_NAME, FILE_WRITE);
    isSaved = file && copyBody(length, file);
    file.close();
  }
  client.stop();
  Serial.println(isSaved ? F("Saved.") : F("The download failed."));
  return isSaved;
}

// What the rig needs: these two functions, the object, and its two calls below.
bool download(const TagRig::Url& url) { return savePage(url.host, url.port, url.path); }

bool readFile(Print& out) {
  File file = SD.open(FILE_NAME);
  if (!file) return false;
  for (int c; (c = file.read()) >= 0;) out.write(c);
  file.close();
  return true;
}

TagRig rig(Serial, download, readFile);

void setup() {
  Serial.begin(115200);
  // The card must not listen while the Ethernet chip starts.
  digitalWrite(CARD_SELECT, HIGH);
  pinMode(CARD_SELECT, OUTPUT);
  uint8_t mac[6];
  tagrig::makeMac(mac);
  while (!Ethernet.begin(mac)) Serial.println(F("No address: check the shield, cable and DHCP."));
  while (!SD.begin(CARD_SELECT)) Serial.println(F("No card."));
  rig.begin(Ethernet.localIP());
}

void loop() {
  Ethernet.maintain();
  if (rig.poll()) return;
  // The sketch's own work goes here.
}
