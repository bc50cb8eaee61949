// Posts a reading every ten seconds.
#include <Ethernet.h>

uint8_t mac[] = {2, 0, 0, 0, 0, 1};

void sendReading(EthernetClient& client, int reading) {
  char body[24];
  snprintf(body, sizeof body, "{\"level\":%d}", reading);
  client.print(F("POST /levels HTTP/1.1\r\nHost: tank.example.com\r\nConnection: close\r\n"));
  client.print(F("Content-Type: application/json\r\nContent-Length: "));
  client.println(strlen(body));
  client.println();
  client.print(body);
}

bool isAccepted(EthernetClient& client) {
  char line[16];
  uint8_t used = 0;
  unsigned long start = millis();
  while (used < 12) {
    if (client.available()) {
      line[used++] = client.read();
    } else if (!client.connected()) {
      return false;
    } else if (millis() - start > 6000) {
      return false;
    }
  }
  line[used] = 0;
  if (strncmp(line, "HTTP/1.", 7)) return false;
  int status = atoi(line + 9);
  return status >= 200 && status < 300;
}

bool upload(int reading) {
  EthernetClient client;
  if (!client.connect("tank.example.com", 80)) return false;
  sendReading(client, reading);
  bool isSent = isAccepted(client);
  client.stop();
  return isSent;
}

void setup() {
  Serial.begin(115200);
  pinMode(4, OUTPUT);
  digitalWrite(4, HIGH);
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
}

void loop() {
  Serial.println(upload(analogRead(A0)) ? F("Sent.") : F("Not sent."));
  delay(10000);
}
