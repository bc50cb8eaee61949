// Reads a TMP36, a light sensor and the battery voltage, and POSTs them every 30 s.
// A reading that cannot be delivered is reported and dropped: the next one is fresher.
#include <SPI.h>
#include <Ethernet.h>

const byte SD_CS = 4;
const byte TEMP_PIN = A2, LIGHT_PIN = A3, BATTERY_PIN = A4;
const byte SAMPLES = 64;
const unsigned long INTERVAL = 30000UL;
const unsigned long REPLY_TIMEOUT = 15000UL;
const char SERVER[] = "log.example.org";
byte mac[] = { 0x02, 0x5A, 0x31, 0x7C, 0x10, 0x03 };

EthernetClient client;
bool networkUp = false;
byte connectFailures = 0;
unsigned long lastUpload;
unsigned long sequence = 0;

int readAverage(byte pin) {
  analogRead(pin);  // let the multiplexer settle
  long sum = 0;
  for (byte i = 0; i < SAMPLES; i++) sum += analogRead(pin);
  return sum / SAMPLES;
}

// Returns false if the text did not fit.
bool buildBody(char *body, size_t size) {
  float celsius = (readAverage(TEMP_PIN) * (5000.0 / 1024) - 500) / 10;
  int light = readAverage(LIGHT_PIN);
  long millivolts = readAverage(BATTERY_PIN) * 30000L / 1024;  // 6:1 divider
  char temp[10];
  dtostrf(celsius, 1, 1, temp);
  sequence++;
  int n = snprintf_P(body, size, PSTR("node=shed&seq=%lu&temp=%s&light=%d&mv=%ld"),
                     sequence, temp, light, millivolts);
  return n > 0 && (size_t)n < size;
}

bool ensureNetwork() {
  if (networkUp && connectFailures < 5) return true;
  connectFailures = 0;
  networkUp = Ethernet.begin(mac, 15000) == 1;
  if (networkUp) {
    Serial.print(F("Address: "));
    Serial.println(Ethernet.localIP());
  } else {
    Serial.println(F("DHCP failed, will try again"));
  }
  return networkUp;
}

void keepLease() {
  if (networkUp && Ethernet.maintain() == 3) {
    Serial.println(F("DHCP lease lost"));
    networkUp = false;
  }
}

bool openConnection() {
  client.setConnectionTimeout(5000);
  if (client.connect(SERVER, 80) != 1) {
    connectFailures++;
    Serial.println(F("Connection failed"));
    return false;
  }
  connectFailures = 0;
  return true;
}

bool sendRequest(const char *body) {
  char request[256];
  int n = snprintf_P(request, sizeof request,
                     PSTR("POST /api/readings HTTP/1.1\r\n"
                          "Host: %s\r\n"
                          "Connection: close\r\n"
                          "Content-Type: application/x-www-form-urlencoded\r\n"
                          "Content-Length: %u\r\n\r\n%s"),
                     SERVER, strlen(body), body);
  if (n <= 0 || n >= (int)sizeof request) return false;
  return client.write((const uint8_t *)request, n) == (size_t)n;
}

bool readLine(char *line, byte size, unsigned long start) {
  byte n = 0;
  while (millis() - start < REPLY_TIMEOUT) {
    if (!client.available()) {
      if (!client.connected()) return false;
      continue;
    }
    char c = client.read();
    if (c == '\n') {
      line[n] = '\0';
      return true;
    }
    if (c != '\r' && n < size - 1) line[n++] = c;
  }
  return false;
}

// Returns the final status code, or 0 if there is no usable reply.
int readStatus() {
  char line[40];
  unsigned long start = millis();
  int status;
  do {
    if (!readLine(line, sizeof line, start)) return 0;
    if (strlen(line) < 12 || strncmp_P(line, PSTR("HTTP/1."), 7)) return 0;
    status = atoi(line + 9);
    while (readLine(line, sizeof line, start) && line[0]) {}
  } while (status >= 100 && status < 200);
  return status;
}

void report(int status) {
  if (status >= 200 && status < 300) {
    Serial.println(F("Upload OK"));
  } else if (status == 0) {
    Serial.println(F("Upload failed: no valid reply"));
  } else {
    Serial.print(F("Upload failed: HTTP "));
    Serial.println(status);
  }
}

void upload() {
  if (!ensureNetwork()) return;
  char body[72];
  if (!buildBody(body, sizeof body)) {
    Serial.println(F("Upload failed: reading too long"));
    return;
  }
  Serial.println(body);
  int status = 0;
  if (openConnection() && sendRequest(body)) status = readStatus();
  client.stop();
  report(status);
}

void setup() {
  digitalWrite(SD_CS, HIGH);  // keep a card in the slot off the bus
  pinMode(SD_CS, OUTPUT);
  Serial.begin(9600);
  Serial.println(F("Uploader starting"));
  lastUpload = millis() - INTERVAL;
}

void loop() {
  keepLease();
  if (millis() - lastUpload >= INTERVAL) {
    lastUpload = millis();
    upload();
  }
}
