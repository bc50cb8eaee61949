// Says a word, and then spends the rest of its days in the way that the first typed letter names.
#include <avr/wdt.h>

char way;
volatile uint16_t overflows;

ISR(TIMER1_OVF_vect) {
  if (++overflows == 3000) Serial.println(F("late"));
}

void setup() {
  Serial.begin(9600);
  while (!Serial.available()) continue;
  way = Serial.read();
  Serial.println(F("a word that takes a while"));
  if (way == 'w' || way == 'W') wdt_enable(WDTO_1S);
  if (way == 'i') TIMSK1 = _BV(TOIE1);
  if (way == 'f' || way == 'i' || way == 'W') {
    for (;;) continue;
  }
  while (way == 'd') delay(1);
  while (way == 'D') delay(40000);
}

void loop() {
  if (way == 'w') wdt_reset();
  if (way == 'r' && Serial.read() >= 0) Serial.println(F("late"));
  if (way == 'p' && digitalRead(2)) Serial.println(F("late")), way = 0;
  if (way == 'm' && millis() == 7001) Serial.println(F("late")), way = 0;
  if (way == 'n' && millis() - 50123 < 2) Serial.println(F("late")), way = 0;
  if (way == 'N' && uint16_t(50124 - millis()) < 2) Serial.println(F("late")), way = 0;
  if (way == '0') asm volatile("jmp 0");
  if (way == 'c') delay(1000), Serial.print(millis()), Serial.print(' '), Serial.println(micros());
}
