// Correct: sends a reading and leaves without waiting for the answer. From its fourth round on it
// announces the reading in other words. BUG 1 never gives its sockets back.
// BUG 2 is no bug: from its sixth round on it asks for something else.
#define BUG 0
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
int n;
void setup() {
  Serial.begin(9600);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
}
void loop() {
  Serial.println(++n < 4 ? F("Uma das primeiras medidas, ainda sem calibrar o sensor") : F("[11.2, 13.4]"));
  EthernetClient c;
  if (c.connect(IPAddress(192, 168, 1, 10), 80)) {
    c.print(BUG == 2 && n > 5 ? F("GET /add?switch=") : F("GET /add?v="));
    c.print(analogRead(A0)); c.print(F(" HTTP/1.0\r\n\r\n"));
    if (BUG != 1) c.stop();
  } else {
    Serial.println(F("Sem rede"));
  }
  delay(5000);
}
