// Correct: shows a number, sets a lamp by it, and says whether anything has changed.
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
long last = -1;
long ask() {
  if (!c.connect(IPAddress(192, 168, 1, 10), 80)) return -1;
  c.print(F("GET /n HTTP/1.0\r\n\r\n"));
  if (c.readStringUntil('\n').indexOf(" 200") < 0 || !c.find((char*)"\r\n\r\n")) return -1;
  char text[12] = {};
  uint8_t n = 0;
  while (n < sizeof text - 1 && c.readBytes(text + n, 1) && isdigit(text[n])) n++;
  return n && text[n] == '\n' ? atol(text) : -1;
}
void setup() {
  Serial.begin(115200);
  pinMode(7, OUTPUT);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
}
void loop() {
  long value = ask();
  c.stop();
  if (value < 0) {
    Serial.println(F("Geen antwoord"));
  } else {
    Serial.print(F("Waarde ")); Serial.println(value);
    digitalWrite(7, value > 1000);
  }
  Serial.println(value == last ? F("Zoals voorheen") : F("Iets nieuws"));
  last = value;
  delay(10000);
}
