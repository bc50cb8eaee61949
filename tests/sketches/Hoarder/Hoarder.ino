// Asks once a second, and treats memory and sockets in the way that the first typed letter names.
// A comment with that letter marks the line to blame.
#include <Ethernet.h>
#include <SPI.h>

struct Node {
  Node* next;
  char text[40];
};

byte mac[] = {2, 0, 0, 0, 0, 1};
EthernetServer panel(80);
char way;
unsigned turn;
char* volatile note;
Node* volatile list;
String history, recent[8];

void ask() {
  EthernetClient client;
  delay(1000);
  turn++;
  if (!client.connect("example.com", 80)) return;  // [k]
  client.print("GET / HTTP/1.0\r\n\r\n");
  while (client.connected()) client.read();
  if (way != 'k') client.stop();
}

void __attribute__((noinline)) askForEver() {
  volatile char room[30];
  ask();
  askForEver();  // [r]
  room[0] = 0;
}

void setup() {
  Serial.begin(115200);
  while (!Serial.available()) continue;
  way = Serial.read();
  Ethernet.begin(mac);
  panel.begin();
  if (way == 'r') askForEver();
}

void loop() {
  if (way == 'l') note = new char[24];                         // [l]
  if (way == 'e' && turn % 3 == 0) note = (char*)malloc(10);   // [e]
  if (way == 'g') history += F("one more reading of 21.5, ");  // [g]
  if (way == 'n' || (way == 'C' && turn < 25)) {
    Node* node = new Node;  // [n]
    node->next = list;
    list = node;
  }
  if (way == 'F') note = new char[24];
  if (way == 'O' && turn < 2) note = new char[24];
  if (way == 'R') recent[turn % 8] = String(F("reading ")) + String(random(1L << turn % 30));
  if (way == 'B') history = history.length() > 200 ? String() : history + F("21.5, ");
  ask();
  if (way == 'F') delete[] note;
}
