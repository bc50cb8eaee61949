// Does one thing for each letter typed to it, so that tests can watch the virtual board.
#include <EEPROM.h>
#include <SPI.h>
#include <avr/wdt.h>

enum {
  OPEN = 0x01,
  CONNECT = 0x04,
  DISCONNECT = 0x08,
  SEND = 0x20,
  RECV = 0x40,
  ESTABLISHED = 0x17
};
enum { COMMAND = 1, STATE = 3, PEER = 0x0C, TX_WRITE = 0x24, RX_SIZE = 0x26, RX_READ = 0x28 };

volatile uint8_t presses;

uint8_t frame(uint8_t operation, uint16_t address, uint8_t value) {
  digitalWrite(10, LOW);
  SPI.transfer(operation);
  SPI.transfer16(address);
  value = SPI.transfer(value);
  digitalWrite(10, HIGH);
  return value;
}

uint8_t get(uint16_t address) { return frame(0x0F, address, 0); }

uint16_t get16(uint16_t address) {
  uint16_t high = get(address);
  return high << 8 | get(address + 1);
}

void put(uint16_t address, const char* bytes, uint8_t count) {
  while (count--) frame(0xF0, address++, *bytes++);
}

struct Socket {
  uint8_t number;

  uint16_t at(uint8_t offset) { return 0x400 + 0x100 * number + offset; }

  void run(uint8_t command, uint8_t pointer = 0, uint16_t value = 0) {
    if (pointer) frame(0xF0, at(pointer), value >> 8), frame(0xF0, at(pointer + 1), value);
    frame(0xF0, at(COMMAND), command);
    while (get(at(COMMAND))) continue;
  }

  void open(uint8_t mode, const char* peer) {
    frame(0xF0, at(0), mode);
    put(at(PEER), peer, 6);
    run(OPEN);
    if (mode == 1) run(CONNECT);
    delay(2);
  }

  void send(const char* bytes, uint8_t count) {
    uint16_t pointer = get16(at(TX_WRITE));
    while (count--) frame(0xF0, 0x4000 + 0x800 * number + pointer++ % 0x800, *bytes++);
    run(SEND, TX_WRITE, pointer);
    delay(2);
  }

  void printReceived() {
    uint16_t pointer = get16(at(RX_READ)), size = get16(at(RX_SIZE));
    if (!size) return;
    while (size--) Serial.write(get(0x6000 + 0x800 * number + pointer++ % 0x800));
    run(RECV, RX_READ, pointer);
  }
};

void lookUp() {
  Socket socket = {0};
  socket.open(2, "\x08\x08\x08\x08\0\x35");
  socket.send("\0\1\1\0\0\1\0\0\0\0\0\0\3any\7example\0\0\1\0\1", 29);
  socket.printReceived();
}

void download() {
  Socket sockets[] = {{1}, {2}};
  sockets[0].open(1, "\xCB\0\x71\x09\0\x50");
  sockets[1].open(1, "\xCB\0\x71\x0A\x1F\x90");
  for (Socket socket : sockets) socket.send("GET / HTTP/1.0\r\n\r\n", 18);
  for (Socket socket : sockets) {
    while (get(socket.at(STATE)) == ESTABLISHED) socket.printReceived();
    socket.printReceived();
    socket.run(DISCONNECT);
  }
}

void __attribute__((noinline)) recurse(uint8_t depth) {
  volatile uint8_t room[50];
  if (depth) recurse(depth - 1);
  room[0] = 0;
}

void wait() {
  unsigned long start = millis();
  delay(3000);
  Serial.println(millis() - start);
  while (millis() - start < 8000) get(0x403);
  Serial.println(millis() - start);
}

// Two waits for a slow SPI byte, of four cycles a round. The simulator skips only the first kind.
void timeSpi() {
  TCCR1A = 0;
  TCCR1B = 1;
  for (uint8_t divider = 0; divider < 4; divider++) {
    SPCR = _BV(SPE) | _BV(MSTR) | divider;
    noInterrupts();
    uint16_t start = TCNT1;
    asm volatile("out 0x2E, r1\n 1: in r0, 0x2D\n sbrs r0, 7\n rjmp 1b");
    uint16_t middle = TCNT1;
    asm volatile("out 0x2E, r1\n 1: in r0, 0x2D\n lsl r0\n brcc 1b");
    uint16_t end = TCNT1;
    interrupts();
    Serial.println(middle - start);
    Serial.println(end - middle);
  }
}

void printPins() {
  Serial.print(digitalRead(2));
  Serial.print(' ');
  Serial.print(analogRead(A0 + NUM_ANALOG_INPUTS - 1));
  Serial.print(' ');
  Serial.println(presses);
}

void countPress() { presses++; }

void setup() {
  Serial.begin(19200);
  pinMode(2, INPUT_PULLUP);
  attachInterrupt(digitalPinToInterrupt(2), countPress, FALLING);
  digitalWrite(10, HIGH);
  pinMode(10, OUTPUT);
  SPI.begin();
  // The gateway, the mask, the MAC address and the board's own.
  put(0x01, "\x0A\0\0\1\xFF\xFF\xFF\0\2\0\0\0\0\1\x0A\0\0\2", 18);
}

void loop() {
  switch (Serial.read()) {
    case 'n':
      return lookUp();
    case 'd':
      return download();
    case 'w':
      return wait();
    case 's':
      return timeSpi();
    case 'p':
      return printPins();
    case 'e':
      Serial.println(EEPROM.read(0));
      return EEPROM.write(0, 7);
    case 'c':
      for (uint8_t byte : (const uint8_t[]){0x40, 0, 0, 0, 0, 0x95}) SPI.transfer(byte);
      return;
    case 'S':
      return recurse(36);
    case 'H':
      Serial.println(malloc(1200) != NULL);
      return recurse(15);
    case 'J':
      return ((void (*)())0x3000)();
    case 'W':
      *(volatile uint8_t*)0x4000 = 0;
      return;
    case 'R':
      Serial.write(*(volatile uint8_t*)0x4000);
      return;
    case '0':
      asm volatile("jmp 0");
      return;
    case 'D':
      wdt_enable(WDTO_30MS);
      for (;;) continue;
    case 'x':
      exit(0);
    case '.':
      Serial.println(F("the end"));
      for (;;) continue;
  }
}
