// Obeys typed lines such as "pwm 5 64", so that tests can watch the virtual board's devices.
#include <Ethernet.h>
#include <LiquidCrystal.h>
#include <SD.h>
#include <Wire.h>

uint8_t mac[] = {0xDE, 0xAD, 0xBE, 0xEF, 0xFE, 0xED};
char line[80];
EthernetClient client;
LiquidCrystal lcd(A1, 3, 8, 6, A0, 7);

#define IS(command) !strcmp_P(verb, PSTR(command))

char* text() { return strtok(nullptr, ";"); }
long number() { return atol(strtok(nullptr, " ")); }

IPAddress address() {
  IPAddress parsed;
  parsed.fromString(strtok(nullptr, " "));
  return parsed;
}

void sendToBackpack(uint8_t to, uint8_t isData, uint8_t value) {
  for (uint8_t i = 0; i < 4; i++) {
    Wire.beginTransmission(to);
    Wire.write(uint8_t(i < 2 ? value & 0xF0 : value << 4) | 8 | (i % 2 ? 0 : 4) | isData);
    Wire.endTransmission();
  }
}

void sendWide(uint8_t isData, uint8_t value) {
  static const uint8_t data[] = {A0, 2, 9, 5, 6, A2, 8, 7};
  for (uint8_t i = 0; i < 8; i++) pinMode(data[i], OUTPUT), digitalWrite(data[i], value >> i & 1);
  pinMode(A1, OUTPUT), digitalWrite(A1, isData);
  pinMode(3, OUTPUT), digitalWrite(3, HIGH), digitalWrite(3, LOW);
}

void usePins(const char* verb) {
  if (IS("mode") || IS("set") || IS("pwm")) {
    uint8_t pin = number(), value = number();
    IS("mode")  ? pinMode(pin, value)
    : IS("set") ? digitalWrite(pin, value)
                : analogWrite(pin, value);
  } else if (IS("tone")) {
    tone(number(), 4000, 1000);
  } else if (IS("toggle")) {
    // High for one round in four, in a loop that comes back to the same state.
    for (uint8_t round = 0;; round = (round + 1) % 4)
      digitalWrite(8, !round), delayMicroseconds(20);
  } else if (IS("analog")) {
    Serial.println(analogRead(A3));
  } else if (IS("button")) {
    while (!digitalRead(2)) continue;
  } else if (IS("sensor")) {
    Wire.begin();
    while (!Wire.requestFrom(0x76, 1)) delay(100);
  } else if (IS("lcd")) {
    lcd.begin(20, 4);
  } else if (IS("row")) {
    lcd.setCursor(0, number());
    lcd.print(text());
  } else if (IS("redraw")) {
    for (char* shown = text();;) lcd.clear(), lcd.print(shown);
  } else if (IS("backpack")) {
    uint8_t to = number();
    Wire.begin();
    for (uint8_t code : (const uint8_t[]){0x33, 0x32, 0x28, 0x0C, 1, 6})
      sendToBackpack(to, 0, code);
    for (char* at = text(); *at;) sendToBackpack(to, 1, *at++);
  } else if (IS("wide")) {
    for (uint8_t code : (const uint8_t[]){0x38, 0x38, 0x38, 0x0C, 1, 6, 0xC1}) sendWide(0, code);
    for (char* at = text(); *at;) sendWide(1, *at++);
  }
}

void askTime() {
  EthernetUDP udp;
  uint8_t packet[48] = {0xE3};
  udp.begin(8888);
  udp.beginPacket(text(), 123);
  udp.write(packet, sizeof packet);
  Serial.println(udp.endPacket());
  delay(100);
  if (udp.parsePacket() && udp.read(packet, sizeof packet)) {
    Serial.println(__builtin_bswap32(*reinterpret_cast<uint32_t*>(packet + 40)));
  }
  udp.stop();
}

void useShield(const char* verb) {
  if (IS("mac")) {
    mac[0] = number();
  } else if (IS("select")) {
    Ethernet.init(number());
  } else if (IS("dhcp")) {
    Serial.println(Ethernet.begin(mac, 1000, 500));
  } else if (IS("maintain")) {
    Ethernet.maintain();
  } else if (IS("fixed")) {
    IPAddress own = address(), dns = address(), gateway = address();
    Ethernet.begin(mac, own, dns, gateway, address());
  } else if (IS("connect")) {
    uint16_t port = number();
    Serial.println(client.connect(text(), port));
  } else if (IS("send")) {
    Serial.println(client.println(text()) > 2);
  } else if (IS("stop")) {
    client.stop();
  } else if (IS("ntp")) {
    askTime();
  } else if (IS("spi")) {
    pinMode(10, OUTPUT), SPI.begin(), digitalWrite(10, LOW);
    while (char* hex = strtok(nullptr, " ")) Serial.println(SPI.transfer(strtol(hex, nullptr, 16)));
    digitalWrite(10, HIGH);
  } else if (IS("card")) {
    digitalWrite(10, HIGH);
    Serial.println(SD.begin(number()));
  } else if (IS("load")) {
    if (!SD.open(text())) exit(0);
  } else if (IS("save")) {
    File file = SD.open("LOG.TXT", FILE_WRITE);
    long written = 0;
    for (long left = number(); left; left--) written += file.write('x');
    file.close();
    Serial.println(written);
  } else if (IS("remove")) {
    SD.remove("LOG.TXT");
  }
}

void setup() {
  Serial.begin(115200);
  Serial.setTimeout(1000000);
}

void loop() {
  while (!Serial.available()) continue;
  line[Serial.readBytesUntil('\n', line, sizeof line - 1)] = 0;
  const char* verb = strtok(line, " ");
  usePins(verb);
  useShield(verb);
  if (IS("halt")) Serial.flush(), exit(0);
}
