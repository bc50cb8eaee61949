// Correct: twice a minute it empties its file, asks, and stores the page. It speaks only of failure.
// It writes two files in turn. BUG 1 never empties them; BUG 2 takes a cut for the end; BUG 3 loses
// a byte of the second file.
#define BUG 0
#include <Ethernet.h>
#include <SD.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
bool isSecond = true;
int nextByte() {
  for (unsigned long t = millis(); !c.available(); delay(1))
    if (!c.connected() || millis() - t > 8000) return -1;
  return c.read();
}
bool readLine(char* line, uint8_t size) {
  uint8_t n = 0;
  for (int b; (b = nextByte()) != '\n';) {
    if (b < 0) return false;
    if (b != '\r' && n + 1 < size) line[n++] = tolower(b);
  }
  line[n] = 0;
  return true;
}
bool save(File& file) {
  if (!file || !c.connect("kopie.example", 80)) return false;
  c.print(F("GET /lijst HTTP/1.0\r\nHost: kopie.example\r\n\r\n"));
  char line[48];
  long length = -1, n = 0;
  if (!readLine(line, sizeof line) || atoi(line + 9) != 200) return false;
  do {
    if (!readLine(line, sizeof line)) return false;
    if (!strncmp_P(line, PSTR("content-length:"), 15)) length = atol(line + 15);
  } while (line[0]);
  for (int b; n != length && (b = nextByte()) >= 0; n++)
    if (!(BUG == 3 && isSecond && n == 99) && file.write(b) != 1) return false;
  return n == length || ((length < 0 || BUG == 2) && !c.connected());
}
void setup() {
  Serial.begin(115200);
  SD.begin(4);
  while (!Ethernet.begin(mac)) continue;
}
void loop() {
  Ethernet.maintain();
  const char* name = (isSecond = !isSecond) ? "LIJST_B.TXT" : "LIJST_A.TXT";
  if (BUG != 1) SD.remove(name);
  File file = SD.open(name, FILE_WRITE);
  bool ok = save(file);
  file.close();
  c.stop();
  if (!ok) Serial.println(F("Helaas"));
  delay(30000);
}
