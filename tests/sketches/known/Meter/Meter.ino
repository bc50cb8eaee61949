// Correct: asks every 10 s and shows the number by a servo's pulses, which it moves slowly. Its LED
// goes out only once the next connect() has returned. BUG 1 lets parseInt find the number's end.
#define BUG 0
#include <Ethernet.h>
byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetClient c;
unsigned long last = -9000;
volatile unsigned width = 1000;
ISR(TIMER1_COMPA_vect) {
  static bool high;
  digitalWrite(5, high = !high);
  OCR1A = high ? 2 * width : 40000 - 2 * width;
}
long number() {
  if (c.readStringUntil('\n').indexOf(" 200") < 0 || !c.find((char*)"\r\n\r\n")) return -1;
  if (BUG == 1) { c.setTimeout(1000); return c.parseInt(); }
  char text[12] = {};
  uint8_t n = 0;
  while (n < sizeof text - 1 && c.readBytes(text + n, 1) && isdigit(text[n])) n++;
  return n && text[n] == '\n' ? atol(text) : -1;
}
void setup() {
  pinMode(3, OUTPUT); pinMode(5, OUTPUT);
  TCCR1A = 0; TCCR1B = 1 << WGM12 | 1 << CS11; OCR1A = 2000; TIMSK1 = 1 << OCIE1A;
  Ethernet.begin(mac, IPAddress(192, 168, 1, 177));
}
void loop() {
  if (millis() - last < 10000) return;
  last = millis();
  bool connected = c.connect(IPAddress(192, 168, 1, 10), 80);
  digitalWrite(3, LOW);
  if (!connected) return;
  c.setTimeout(7000);
  c.print(F("GET /n HTTP/1.0\r\n\r\n"));
  long value = number();
  c.stop();
  if (value < 0) return;
  digitalWrite(3, value > 0);
  for (unsigned goal = 1000 + value % 1000; width != goal; delay(1)) {
    noInterrupts(); width += width < goal ? 1 : -1; interrupts();
  }
}
