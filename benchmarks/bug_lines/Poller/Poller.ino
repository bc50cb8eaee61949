// Asks for the weather every ten seconds, with Stream's helpers and String.
#include <Ethernet.h>

uint8_t mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient client;

bool fetch(String& body) {
  if (!client.connect("weather.example.com", 80)) return false;
  client.print(F("GET /now HTTP/1.0\r\nHost: weather.example.com\r\n\r\n"));
  client.setTimeout(3000);
  if (!client.find((char*)"HTTP/1.") || !client.find((char*)" ")) return false;
  if (client.parseInt() != 200) return false;
  if (!client.find((char*)"\r\n\r\n")) return false;
  unsigned long heard = millis();
  while (client.connected()) {
    if (millis() - heard > 5000) return false;
    if (!client.available()) continue;
    char c = client.read();
    if (body.length() < 200) body += c;
    heard = millis();
  }
  return true;
}

bool show(const String& body) {
  int key = body.indexOf("\"temp\":");
  if (key < 0) return false;
  if (body.indexOf('}', key) < 0) return false;
  Serial.print(F("Temperature: "));
  Serial.println(body.substring(key + 7).toInt());
  return true;
}

void setup() {
  Serial.begin(115200);
  pinMode(4, OUTPUT);
  digitalWrite(4, HIGH);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
}

void loop() {
  String body;
  bool isFetched = fetch(body);
  client.stop();
  if (!isFetched || !show(body)) Serial.println(F("No weather."));
  delay(10000);
}
