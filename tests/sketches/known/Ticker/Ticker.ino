// Asks once, and then prints the time for ever. If no number comes, it leaves its socket open.
// BUG 1 never stops waiting for the number, although the time goes on.
// BUG 2 is no bug: it waits on too, but a button makes it ask anew.
#define BUG 0
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
bool waiting;
unsigned long tick;
void ask() {
  c.stop();
  waiting = c.connect(IPAddress(192, 168, 1, 10), 80);
  c.print(F("GET /n HTTP/1.0\r\n\r\n"));
}
void setup() {
  Serial.begin(115200);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
  pinMode(2, INPUT_PULLUP);
  if (BUG != 2) ask();
}
void loop() {
  if (BUG == 2 && !digitalRead(2)) { ask(); delay(300); }
  if (waiting && c.available() && c.find((char*)"\r\n\r\n")) {
    Serial.print(F("Stand ")); Serial.println(c.parseInt());
    c.stop();
    waiting = false;
  }
  if (!BUG && millis() > 8000) waiting = false;
  if (millis() - tick >= 500) {
    tick = millis();
    Serial.print(F("Laufzeit ")); Serial.println(tick);
  }
}
