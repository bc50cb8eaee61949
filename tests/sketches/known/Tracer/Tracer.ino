// Correct: echoes what it reads, and stops as soon as it has its number, in the middle of the page.
// BUG 1 takes a pause for the number's end.
#define BUG 0
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
int next(unsigned wait) {
  for (unsigned long t = millis(); !c.available(); delay(1))
    if (!c.connected() || millis() - t > wait) return -1;
  int b = c.read();
  Serial.write(b);
  return b;
}
long ask() {
  if (!c.connect(IPAddress(192, 168, 1, 10), 80)) return -1;
  c.print(F("GET /w HTTP/1.0\r\n\r\n"));
  int b = 0;
  for (const char *key = "\"temp\":", *at = key; *at; at = b == *at ? at + 1 : key + (b == '"'))
    if ((b = next(8000)) < 0) return -1;
  long value = 0;
  while (isdigit(b = next(BUG == 1 ? 50 : 8000))) value = 10 * value + b - '0';
  return b >= 0 || BUG == 1 ? value : -1;
}
void setup() {
  Serial.begin(115200);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
  long value = ask();
  c.stop();
  Serial.println();
  if (value < 0) Serial.println(F("Ingen data"));
  else { Serial.print(F("Grader: ")); Serial.println(value); }
}
void loop() {}
