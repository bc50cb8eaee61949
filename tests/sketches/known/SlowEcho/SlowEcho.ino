// Correct: passes the reply on at 9600 baud, so a reset finds bytes unread in the chip.
// It says goodbye only if the server has closed within 5 s.
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
void setup() {
  Serial.begin(9600);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
  if (!c.connect(IPAddress(192, 168, 1, 10), 80)) { Serial.println(F("Pas de serveur")); return; }
  c.print(F("GET /page HTTP/1.0\r\n\r\n"));
  for (unsigned long t = millis(); c.connected() && millis() - t < 5000;)
    if (c.available()) { Serial.write(c.read()); t = millis(); }
  if (!c.connected()) Serial.println(F("\nAu revoir"));
  c.stop();
}
void loop() {}
