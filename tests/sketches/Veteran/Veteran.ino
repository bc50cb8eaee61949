// Polls for a value in braces. The letters that are typed at the start give it habits (lower case)
// and bugs (upper case); a number after them is the period in seconds. They outlast a reset.
#include <Ethernet.h>
#include <SPI.h>
#include <avr/wdt.h>

#ifndef TAGRIG_HOST
#define TAGRIG_HOST "example.com"
#define TAGRIG_PORT 80
#endif

byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetServer panel(80);
char typed[12] __attribute__((section(".noinit")));
unsigned long period, last, pause;
unsigned rounds, failures, allFailures;
char* volatile note;
String history;

bool letters[64];

bool has(char letter) { return letters[letter % 64]; }

void restart() {
  Serial.println(F("Restarting."));
  wdt_enable(WDTO_15MS);
  for (;;) continue;
}

void joinNetwork() {
  if (has('W')) wdt_enable(WDTO_8S);
  while (!Ethernet.begin(mac, 10000)) {
    if (has('r')) restart();
    if (has('h')) {
      Serial.println(F("No network."));
      for (;;) delay(1000);
    }
  }
  if (has('w')) wdt_enable(WDTO_8S);
}

bool fetch(EthernetClient& client, long& value) {
  if (!client.connect(TAGRIG_HOST, TAGRIG_PORT)) return false;  // [K]
  client.print(F("GET /value HTTP/1.0\r\nHost: example.com\r\n\r\n"));
  // Only the watchdog ends the wait for a silent server.
  client.setTimeout(has('w') ? 100000 : 3000);
  if (!client.find((char*)" ") || client.parseInt() != 200) return false;
  if (!client.find((char*)"\r\n\r\n{")) return false;
  value = client.parseInt();
  return client.read() == '}';
}

void poll() {
  EthernetClient client;
  long value;
  if (has('L')) note = new char[24];                         // [L]
  if (has('H')) note = new char[400];                        // [H]
  if (has('G')) history += F("one more reading of 21.5, ");  // [G]
  if (has('S')) history += '.';                              // [S]
  if (has('b') && rounds < 20) history += F("21.5, ");
  if (!note && has('H')) return;
  bool isRead = fetch(client, value);
  if (isRead || !has('K')) client.stop();
  rounds++;
  if (has('C') && rounds > 255) isRead = false;
  if (has('T') && allFailures >= 12) isRead = false;
  if (isRead) {
    Serial.print(F("Value: "));
    Serial.println(value);
    failures = pause = 0;
    return;
  }
  Serial.println(F("No value."));
  failures++, allFailures++;
  if (has('E')) note = new char[24];  // [E]
  if (has('r') && failures == 2) restart();
  if (has('x')) pause = min(pause ? 2 * pause : period, 3600000UL);
}

bool isDue() {
  if (has('N') && failures) return false;
  if (has('F') && failures >= 5) return false;
  if (has('M')) return millis() >= last + period;
  if (has('U')) return micros() > last && micros() - last >= 1000 * period;
  if (has('I')) return millis() - uint16_t(last) >= period;
  return millis() - last >= period + pause;
}

void setup() {
  MCUSR = 0;
  wdt_disable();
  pinMode(4, OUTPUT);
  digitalWrite(4, HIGH);
  Serial.begin(115200);
  delay(200);
  if (Serial.available()) typed[Serial.readBytesUntil('\n', typed, sizeof typed - 1)] = 0;
  for (char* at = typed; isalpha(*at); at++) letters[*at % 64] = true;
  const char* digits = strpbrk(typed, "123456789");
  period = 1000 * (digits ? atol(digits) : 5);
  joinNetwork();
  last = has('U') ? micros() : millis() - period * !has('l');
}

void loop() {
  wdt_reset();
  if (has('p')) Ethernet.maintain(), panel.available();
  if (has('d')) delay(period);
  if (!isDue()) return;
  if (!has('D')) Ethernet.maintain();
  // With 'c' it catches up with the rounds that it has missed.
  last = has('U') ? micros() : has('c') ? last + period : millis();
  poll();
}
