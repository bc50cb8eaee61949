// A sound client with the TagRig library. A page that begins with '!' and a letter gives it a habit
// or a bug for that download, so that one build stands for many sketches.
#include <TagRig.h>
#include <TinyCard.h>
#include <TinyEthernet.h>
#include <avr/wdt.h>

enum Choice : char {
  NONE = 0,
  // Habits.
  IMPATIENT = 'i',
  VERY_PATIENT = 'p',
  PERSISTENT = 'r',
  // Bugs.
  EMPTY_IS_END = 'E',
  CUT_IS_END = 'C',
  NO_TIMEOUT = 'T',
  WATCHDOG = 'W',
  NEVER_CLOSES_FILE = 'F',
  STAYS_BUSY = 'B'
};

const uint8_t mac[] = {0x02, 0x00, 0x00, 0x00, 0x00, 0x03};
TinyClient client;
TinyFile file;
Choice choice;
bool isBusy;

int nextByte() {
  unsigned long limit = choice == IMPATIENT ? 200 : choice == VERY_PATIENT ? 20000 : 3000;
  for (unsigned long start = millis(); !client.available(); delay(5)) {
    if (!client.connected() || (millis() - start > limit && choice != NO_TIMEOUT)) return -1;
  }
  return client.read();
}

bool readHead(long& length) {
  char line[32];
  for (uint8_t number = 0, used = 1; used; number++) {
    used = 0;
    for (int c; (c = nextByte()) != '\n';) {
      if (c < 0) return false;
      if (c != '\r' && used + 1u < sizeof line) line[used++] = tolower(c);
    }
    line[used] = 0;
    if (!number && strncmp(line + 8, " 200", 4)) return false;
    if (!strncmp(line, "content-length:", 15)) length = atol(line + 15);
  }
  return true;
}

bool copyBody(long length) {
  file.truncate();
  for (long count = 0, previous = 0; count != length; count++) {
    if (choice == EMPTY_IS_END && !client.available()) break;
    int c = nextByte();
    if (c < 0 && choice == WATCHDOG) wdt_enable(WDTO_15MS);
    while (c < 0 && choice == WATCHDOG) continue;
    if (c < 0) return choice == CUT_IS_END || (length < 0 && !client.connected());
    if (count == 1 && previous == '!') choice = Choice(c);
    file.write(previous = c);
  }
  return true;
}

bool attempt(const TagRig::Url& url) {
  if (!client.connect(url.ip, url.port)) return false;
  client.print("GET ");
  client.print(url.path);
  client.print(" HTTP/1.0\r\n\r\n");
  long length = -1;
  bool isWhole = readHead(length) && copyBody(length);
  client.stop();
  return isWhole;
}

bool download(const TagRig::Url& url) {
  if (isBusy) return false;
  choice = NONE;
  Serial.print("asking ");
  Serial.println(url.host);
  bool isWhole = attempt(url);
  for (uint8_t i = 0; !isWhole && choice == PERSISTENT && i < 8; i++) isWhole = attempt(url);
  isBusy = !isWhole && choice == STAYS_BUSY;
  Serial.print(isWhole ? "that cost $5" : "no luck");
  return isWhole && (choice == NEVER_CLOSES_FILE || file.close());
}

bool readFile(Print& out) {
  if (!file.open()) return false;
  for (int c; (c = file.read()) >= 0;) {
    out.write(c);
    if (c == '!') Serial.print('*');
  }
  return true;
}

TagRig rig(Serial, download, readFile);

void setup() {
  MCUSR = 0;
  wdt_disable();
  Serial.begin(57600);
  client.begin(mac, IPAddress(127, 0, 0, 9));
  while (!file.create("DATA    TXT")) Serial.println("no card");
  rig.begin(IPAddress(127, 0, 0, 9));
}

void loop() {
  if (rig.poll()) return;
  // A long request would overflow the receive buffer meanwhile.
  delay(700);
}
