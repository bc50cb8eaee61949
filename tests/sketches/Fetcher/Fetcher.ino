// A sound HTTP/1.1 client. A typed line of letters chooses its output, its habits and its bugs,
// so that one build stands for many sketches.
#include <TinyCard.h>
#include <TinyEthernet.h>
#include <avr/wdt.h>

#ifndef TAGRIG_IP
#define TAGRIG_IP 192, 168, 1, 10
#define TAGRIG_PORT 80
#endif

enum Choice : char {
  // Output; by default the body, on the serial line.
  TO_CARD = 'c',
  WITH_HEADERS = 'h',
  CHECKSUM = 's',
  UPPER_CASE = 'u',
  NO_OUTPUT = 'n',
  // Habits.
  RETRIES = 'r',
  SILENT = 'q',
  TELLS_TIME = 't',
  OLD_HTTP = 'o',
  BARE_LF = 'l',
  NEEDS_BUTTON = 'b',
  REPEATS = 'p',
  ALWAYS_SIGNS_OFF = 'a',
  // Bugs.
  EMPTY_IS_END = 'E',
  CUT_IS_END = 'C',
  NO_TIMEOUT = 'T',
  LENGTH_16_BIT = 'L',
  ENDLESS = 'X',
  WATCHDOG = 'W',
  RECURSES = 'R',
  BAD_REQUEST = 'B'
};

const uint8_t mac[] = {0x02, 0x00, 0x00, 0x00, 0x00, 0x02};
char choices[12];
TinyClient client;
TinyFile file;
uint16_t checksum;
bool isStored;

bool has(Choice choice) { return strchr(choices, choice); }

void say(const char* text) {
  if (!has(SILENT)) Serial.println(text);
}

int nextByte() {
  for (unsigned long start = millis(); !client.available(); delay(1)) {
    if (!client.connected() || (millis() - start > 8000 && !has(NO_TIMEOUT))) return -1;
  }
  int c = client.read();
  if (has(WITH_HEADERS)) Serial.write(c);
  return c;
}

bool readLine(char* line, uint8_t size) {
  uint8_t length = 0;
  for (int c; (c = nextByte()) != '\n';) {
    if (c < 0) return false;
    if (c != '\r' && length + 1 < size) line[length++] = tolower(c);
  }
  line[length] = 0;
  return true;
}

void put(uint8_t c) {
  checksum = checksum * 31 + c;
  if (has(UPPER_CASE)) c = toupper(c);
  if (has(TO_CARD)) {
    isStored &= file.write(c);
  } else if (!has(WITH_HEADERS) && !has(CHECKSUM) && !has(NO_OUTPUT)) {
    Serial.write(c);
  }
}

int recurse(int depth) {
  volatile char frame[40];
  frame[0] = depth;
  return depth ? recurse(depth - 1) + frame[0] : 0;
}

bool copy(long length) {
  for (long count = 0; count != length; count++) {
    if (has(EMPTY_IS_END) && count && !client.available()) break;
    int c = nextByte();
    if (c >= 0) {
      put(c);
      continue;
    }
    while (has(ENDLESS)) put('?');
    if (has(RECURSES)) checksum = recurse(100);
    if (has(WATCHDOG)) wdt_enable(WDTO_15MS);
    while (has(WATCHDOG)) micros();
    return has(CUT_IS_END) || (length < 0 && !client.connected());
  }
  return true;
}

bool copyChunks() {
  char line[12];
  while (readLine(line, sizeof line)) {
    long size = strtol(line, NULL, 16);
    if (!size) {
      while (readLine(line, sizeof line) && line[0]) continue;
      return true;
    }
    if (!copy(size) || !readLine(line, sizeof line)) break;
  }
  return false;
}

bool download() {
  checksum = 0;
  isStored = true;
  file.truncate();
  if (!client.connect(IPAddress(TAGRIG_IP), TAGRIG_PORT)) return false;
  client.print(has(BAD_REQUEST) ? "GET /a b c\r\n\r\n"
               : has(OLD_HTTP)  ? "GET /data HTTP/1.0\r\n\r\n"
               : has(BARE_LF)   ? "GET /data HTTP/1.1\nHost: a.example\n\n"
                                : "GET /data HTTP/1.1\r\nHost: a.example\r\n\r\n");
  char line[48];
  long length = -1;
  bool isChunked = false;
  for (int status = 100; status != 200;) {
    if (!readLine(line, sizeof line) || strncmp(line, "http/1.", 7)) return false;
    if ((status = atoi(line + 9)) > 200) return false;
    length = -1;
    do {
      if (!readLine(line, sizeof line)) return false;
      if (!strncmp(line, "content-length:", 15)) length = atol(line + 15);
      if (!strncmp(line, "transfer-encoding:", 18)) isChunked = true;
    } while (line[0]);
  }
  if (has(TELLS_TIME)) Serial.println(String("length ") + length);
  if (has(LENGTH_16_BIT) && length > 0) length = uint16_t(length);
  return isChunked ? copyChunks() : copy(length);
}

void fetch() {
  unsigned long start = millis();
  bool isWhole = download();
  for (uint8_t retries = 0; !isWhole && has(RETRIES) && retries < 4; retries++) {
    client.stop();
    say("\nhaving another go");
    delay(3000);
    isWhole = download();
  }
  client.stop();
  if (isWhole && has(TO_CARD)) isWhole = isStored && file.close();
  if (isWhole && has(CHECKSUM)) Serial.println(String("sum ") + checksum + " at " + millis());
  if (has(TELLS_TIME)) Serial.println(String("took ") + (millis() - start) / 1000.0 + " s");
  if (!isWhole) say("download failed");
  if (isWhole || has(ALWAYS_SIGNS_OFF)) say("finished");
}

void setup() {
  MCUSR = 0;
  wdt_disable();
  Serial.begin(115200);
  Serial.println("Fetcher is up");
  pinMode(2, INPUT_PULLUP);
  client.begin(mac, IPAddress(192, 168, 1, 177));
  while (!Serial.available()) continue;
  Serial.readBytesUntil('\n', choices, sizeof choices - 1);
  while (has(NEEDS_BUTTON) && digitalRead(2)) continue;
  if (has(TO_CARD) && !file.create("DATA    TXT")) say("no card");
  fetch();
}

void loop() {
  delay(2000);
  if (has(REPEATS)) fetch();
}
