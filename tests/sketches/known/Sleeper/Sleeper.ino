// Correct: sends a reading, leaves the socket open while it sleeps, and also tells a music player.
// BUG 1 has a blank in its URL, in every round.
#define BUG 0
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c, player;
void setup() { Ethernet.begin(mac, IPAddress(192, 168, 1, 9)); }
void loop() {
  if (!BUG && player.connect(IPAddress(192, 168, 1, 5), 6600)) { player.println(F("status")); player.stop(); }
  c.stop();
  if (c.connect(IPAddress(192, 168, 1, 10), 80)) {
    c.print(BUG ? F("GET /log?t=21 C") : F("GET /log?t=21"));
    c.print(F(" HTTP/1.0\r\nHost: a.example\r\n\r\n"));
  }
  delay(500000);
}
