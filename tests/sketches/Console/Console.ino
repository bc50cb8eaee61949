// Obeys letters from the serial port, and prints right up to each request.
#include <Ethernet.h>
#include <SPI.h>

#ifndef BAUD
#define BAUD 9600
#endif

const byte kButton = 2, kCardSelect = 4, kLamp = 5, kRelay = 7;
const char kAccept[] = "Accept: */*";
byte mac[] = {0xDE, 0xAD, 0xBE, 0xEF, 0x12, 0x35};
EthernetClient client;
unsigned long relayOnAt;

void fetch() {
  if (!client.connect(TAGRIG_HOST, TAGRIG_PORT)) {
    Serial.println(F("no connection"));
    return;
  }
  client.println(F("GET / HTTP/1.0"));
  client.println(kAccept);
  Serial.println(F("a line that is still being sent when the request ends"));
  client.println();
  while (client.connected() || client.available()) {
    if (client.available()) Serial.write(client.read());
  }
  client.stop();
  Serial.println(F("[end]"));
}

void setup() {
  Serial.begin(BAUD); /* Not a constant that a glance at the source would find. */
  pinMode(kButton, INPUT_PULLUP);
  pinMode(kRelay, OUTPUT);
  pinMode(kCardSelect, OUTPUT);
  digitalWrite(kCardSelect, HIGH);
#ifdef FIXED
  Ethernet.begin(mac, IPAddress(FIXED));
#else
  Ethernet.begin(mac);
#endif
  Serial.println(F("ready"));
}

void loop() {
  const int letter = Serial.read();
  if (letter == 'g') fetch();
  if (letter == 'a') Serial.println(analogRead(A0));
  if (letter == 'l') analogWrite(kLamp, 64);
  if (!digitalRead(kButton)) {
    digitalWrite(kRelay, HIGH);
    relayOnAt = millis();
  }
  if (millis() - relayOnAt > 2000) digitalWrite(kRelay, LOW);
  delay(1);
}
