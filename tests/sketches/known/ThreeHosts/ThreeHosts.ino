// Correct: shows the replies of three servers, and the requests to two of them are the same.
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
void show(const char* host, const char* path) {
  if (!c.connect(host, 80)) { Serial.println(F("Unreachable")); return; }
  Serial.println(F("Asking"));
  c.print(F("GET ")); c.print(path); c.print(F(" HTTP/1.0\r\n\r\n"));
  for (unsigned long t = millis(); c.connected() && millis() - t < 9000;)
    if (c.available()) { Serial.write(c.read()); t = millis(); }
  c.stop();
}
void setup() { Serial.begin(115200); while (!Ethernet.begin(mac)) continue; }
void loop() { show("a.example", "/faq"); show("b.example", "/"); show("c.example", "/"); delay(60000); }
