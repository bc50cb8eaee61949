// Polls a server, and waits in between in the way that the first typed letter names. The number
// after the letter is the interval in milliseconds.
#include <Ethernet.h>
#include <SPI.h>
#include <avr/wdt.h>

byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient client;
EthernetServer server(80);
char way;
unsigned long interval, last, now, turns;

void poll() {
  Serial.println(millis());
  if (!client.connect("example.com", 80)) return;
  client.print(F("GET / HTTP/1.0\r\nHost: example.com\r\n\r\n"));
  while (client.connected()) client.read();
  client.stop();
}

bool isDue() {
  switch (way) {
    case 'd':
      delay(interval);
      return true;
    case 'c':
      Ethernet.maintain();
      server.available();
      if (client.available()) client.read();
      break;
    case 'n':
      Ethernet.maintain();
      delay(1);
      break;
    case 'a':
      digitalWrite(7, analogRead(A0) > 500);
      wdt_reset();
      break;
    case 'b':
      digitalWrite(7, millis() / 500 % 2);
      break;
    case 's':
      return millis() / 1000 - last / 1000 >= interval / 1000;
    case 'o':
      return millis() % interval == 7 && millis() - last > 1;
    case 'u':
      return (micros() - last * 1000) / 1000 >= interval;
    case 't':
      delay(10);
      return ++turns % (interval / 10) == 0;
    case 'e':
      turns += millis() - now;
      now = millis();
      delay(2);
      if (turns < interval) return false;
      turns -= interval;
      return true;
    case 'f':
      return millis() / 1000.0 - last / 1000.0 >= interval / 1000.0;
  }
  now = millis();
  return now - last >= interval;
}

void setup() {
  Serial.begin(115200);
  while (!Serial.available()) continue;
  way = Serial.read();
  interval = Serial.parseInt();
  pinMode(7, OUTPUT);
  Ethernet.begin(mac);
  if (way == 'c') server.begin();
  if (way == 'a') wdt_enable(WDTO_2S);
}

void loop() {
  if (!isDue()) return;
  last = millis();
  poll();
}
