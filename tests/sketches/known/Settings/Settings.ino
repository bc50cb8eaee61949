// Correct: fetches its settings once, and then uploads for ever.
// BUG 1 asks for them with HTTP/1.1, and starts anew when they come in chunks.
#define BUG 0
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
bool answered() {
  char status[13] = {};
  c.readBytes(status, 12);
  return status[9] == '2' && status[11] && c.find((char*)"\r\n\r\n");
}
long limit() {
  if (!c.connect(IPAddress(192, 168, 1, 10), 80)) return -1;
  c.print(BUG == 1 ? F("GET /limit HTTP/1.1\r\nHost: a\r\n\r\n") : F("GET /limit HTTP/1.0\r\n\r\n"));
  if (!answered()) return -1;
  char text[12] = {};
  uint8_t n = 0;
  while (n < sizeof text - 1 && c.readBytes(text + n, 1) && isdigit(text[n])) n++;
  return n && text[n] == '\n' ? atol(text) : -1;
}
void setup() {
  Serial.begin(115200);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
  c.setTimeout(8000);
  long value;
  while ((value = limit()) < 0) { c.stop(); Serial.println(F("Ei asetuksia")); delay(2000); }
  c.stop();
  Serial.print(F("Raja ")); Serial.println(value);
}
void loop() {
  bool sent = c.connect(IPAddress(192, 168, 1, 10), 80);
  if (sent) c.print(F("POST /data HTTP/1.0\r\nContent-Length: 3\r\n\r\nv=1"));
  Serial.println(sent && answered() ? F("Tallennettu") : F("Ei mennyt perille"));
  c.stop();
  delay(20000);
}
