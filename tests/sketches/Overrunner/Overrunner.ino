// Copies the typed line in the way that its first letter names. A comment marks the line to blame.

char line[100], global[16], neighbour[16];
int readings[8];
uint8_t length;

void __attribute__((noinline)) copyToLocal() {
  char local[16];
  char other[40];
  strcpy(other, "something else");
  strcpy(local, line);  // [l]
  Serial.println(local);
  Serial.println(other);
}

void __attribute__((noinline)) poke(uint8_t at) {
  volatile char few[4];
  few[at] = 0;  // [r]
  few[at + 1] = few[0];
}

void setup() {
  Serial.begin(115200);
  length = Serial.readBytesUntil('\n', line, sizeof line - 1);
  if (line[0] == 'g') {
    for (uint8_t i = 0; i < length; i++) global[i] = line[i] + 1;  // [g]
  }
  if (line[0] == 'c') strcpy(global, line);  // [c]
  if (line[0] == 't') {
    memcpy(global, line, length);
    global[length] = 0;  // [t]
  }
  if (line[0] == 'w') {
    for (uint8_t i = 0; i < length / 2; i++) readings[i] = analogRead(A0);  // [w]
  }
  if (line[0] == 'm') {
    char inlined[16];
    sprintf(inlined, "%s", line);  // [m]
    Serial.println(inlined);
  }
  if (line[0] == 'l') copyToLocal();
  if (line[0] == 'r') poke(length < 16 ? 0 : length - 10);
  memset(neighbour, 'x', sizeof neighbour - 1);
  Serial.println(global);
  Serial.println(neighbour);
  Serial.println(readings[length % 8]);
}

void loop() {}
