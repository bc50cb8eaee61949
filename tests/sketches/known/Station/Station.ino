// Correct, and in Italian: two URLs a round, a display, a relay that drops when its data is stale,
// a heartbeat LED and a log with times.
// BUG 1 shows a number that was cut short; BUG 2 switches the relay on an error page.
#define BUG 0
#include <Ethernet.h>
#include <LiquidCrystal.h>
#include <SD.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
LiquidCrystal lcd(A0, A1, A2, A3, A4, A5);
unsigned long last, giro, buono;
int nextByte() {
  for (unsigned long t = millis(); !c.available(); delay(1))
    if (!c.connected() || millis() - t > 8000) return -1;
  return c.read();
}
bool readLine(char* line, uint8_t size) {
  uint8_t n = 0;
  for (int b; (b = nextByte()) != '\n';) {
    if (b < 0) { line[n] = 0; return false; }
    if (b != '\r' && n + 1 < size) line[n++] = tolower(b);
  }
  line[n] = 0;
  return true;
}
// The page is one line with a number.
bool ask(const __FlashStringHelper* path, long& value, bool trusting) {
  if (!c.connect("meteo.example", 80)) return false;
  c.print(F("GET ")); c.print(path); c.print(F(" HTTP/1.0\r\nHost: meteo.example\r\n\r\n"));
  char line[24];
  bool ok = readLine(line, sizeof line) && (atoi(line + 9) == 200 || trusting);
  while (ok && (ok = readLine(line, sizeof line)) && line[0]) continue;
  if (ok) ok = (readLine(line, sizeof line) || BUG == 1) && (isdigit(line[0]) || trusting);
  c.stop();
  if (ok) value = atol(line);
  return ok;
}
void setup() {
  Serial.begin(115200);
  pinMode(7, OUTPUT); pinMode(8, OUTPUT);
  lcd.begin(16, 2); lcd.print(F("Avvio"));
  SD.begin(4);
  while (!Ethernet.begin(mac)) Serial.println(F("Nessun indirizzo"));
  last = millis() - 9000;
}
void loop() {
  digitalWrite(8, millis() / 700 % 2);
  if (millis() - buono > 90000) digitalWrite(7, LOW);
  if (millis() - last < 10000) return;
  last = millis();
  Ethernet.maintain();
  Serial.print(F("Giro ")); Serial.println(++giro);
  long pioggia, soglia;
  if (ask(F("/pioggia"), pioggia, false)) {
    lcd.clear(); lcd.print(F("Pioggia ")); lcd.print(pioggia);
    File log = SD.open("DIARIO.TXT", FILE_WRITE);
    log.print(millis()); log.print(';'); log.println(pioggia); log.close();
  } else {
    lcd.setCursor(0, 1); lcd.print(F("Dato vecchio"));
    Serial.println(F("Pioggia: niente da fare"));
  }
  if (ask(F("/soglia"), soglia, BUG == 2)) {
    digitalWrite(7, soglia > 1000); buono = millis();
    Serial.print(F("Soglia ")); Serial.println(soglia);
  } else {
    Serial.println(F("Soglia: niente da fare"));
  }
}
