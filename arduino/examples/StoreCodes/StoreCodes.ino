// Downloads a page with Arduino's Ethernet library, and stores its tag codes on the SD card.
// To test it: tagrig check PAGE.html --sketch StoreCodes --output card:PAGE.TAG --expect codes
#include <Ethernet.h>
#include <SD.h>
#include <tagparse.h>

using tagparse::Charset;

const char HOST[] = "example.org";
const char FILE_NAME[] = "PAGE.TAG";
const uint8_t CARD_SELECT = 4;
const unsigned long TIMEOUT = 10000;
// Each board on a network needs its own.
uint8_t mac[] = {0x02, 0x74, 0x61, 0x67, 0x00, 0x02};

EthernetClient client;
File file;
bool hasCardFailed;
tagparse::Parser parser;
uint8_t codes[32];

// False if the connection has ended or stays silent.
bool awaitData() {
  for (unsigned long start = millis(); !client.available(); delay(1)) {
    if (!client.connected() || millis() - start > TIMEOUT) return false;
  }
  return true;
}

// A header line in lower case, without spaces and quotes, and cut to the buffer.
bool readLine(char* line, uint8_t size) {
  for (uint8_t length = 0; awaitData();) {
    const char c = client.read();
    line[length] = 0;
    if (c == '\n') return true;
    if (c > ' ' && c != '"' && length + 1 < size) line[length++] = tolower(c);
  }
  return false;
}

// Whether the page follows. `length` and `charset` are changed only if the headers give them.
bool readHeaders(long& length, Charset& charset) {
  char line[96];
  if (!readLine(line, sizeof line) || strncmp_P(line, PSTR("http/1."), 7)) return false;
  if (strlen(line) < 11 || strncmp_P(line + 8, PSTR("200"), 3)) return false;
  while (readLine(line, sizeof line)) {
    if (!line[0]) return true;
    if (!strncmp_P(line, PSTR("content-length:"), 15)) length = atol(line + 15);
    if (!strncmp_P(line, PSTR("content-encoding:"), 17) && strstr_P(line, PSTR("gzip"))) break;
    char* label = strstr_P(line, PSTR(";charset="));
    if (label && !strncmp_P(line, PSTR("content-type:"), 13)) {
      *strchrnul(label += 9, ';') = 0;
      charset = tagparse::names_windows_1252(label) ? Charset::kWindows1252 : Charset::kUtf8;
    }
  }
  return false;
}

// The parser calls this whenever `codes` is full, and once more at the end.
void storeCodes(void*, const uint8_t* bytes, size_t count) {
  if (file.write(bytes, count) != count) hasCardFailed = true;
}

// A `length` of -1 means that the body ends with the connection.
bool parseBody(long length, Charset charset) {
  parser.begin({codes, sizeof codes, storeCodes, nullptr}, charset);
  uint8_t html[32];
  while (length && awaitData()) {
    const size_t wanted = length > 0 && length < long(sizeof html) ? length : sizeof html;
    const int count = client.read(html, wanted);
    if (count <= 0) return false;
    parser.feed(html, count);
    if (length > 0) length -= count;
  }
  parser.finish();
  return !hasCardFailed && (length == 0 || (length < 0 && !client.connected()));
}

bool storePage() {
  if (!client.connect(HOST, 80)) return false;
  // To HTTP/1.0 a server sends no chunks.
  client.print(F("GET / HTTP/1.0\r\nHost: "));
  client.print(HOST);
  client.print(F("\r\n\r\n"));

  long length = -1;
  Charset charset = Charset::kFromPage;
  if (!readHeaders(length, charset)) return false;
  SD.remove(FILE_NAME);
  file = SD.open(FILE_NAME, FILE_WRITE);
  const bool isWhole = file && parseBody(length, charset);
  file.close();
  return isWhole;
}

void setup() {
  Serial.begin(115200);
  // The card must not listen while the Ethernet chip starts.
  digitalWrite(CARD_SELECT, HIGH);
  pinMode(CARD_SELECT, OUTPUT);
  while (!Ethernet.begin(mac)) Serial.println(F("No address."));
  while (!SD.begin(CARD_SELECT)) Serial.println(F("No card."));
  const bool isStored = storePage();
  client.stop();
  Serial.println(isStored ? F("Saved.") : F("The download failed."));
}

void loop() {}
