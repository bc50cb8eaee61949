// Saves a page as DATA.TXT. It works on a desk, and has one bug: docs/tutorial.md finds it.
#include <TinyCard.h>
#include <TinyEthernet.h>

const uint8_t mac[] = {0x02, 0x00, 0x00, 0x00, 0x00, 0x01};
const unsigned long TIMEOUT = 10000;
TinyClient client;
TinyFile file;

// The next byte, or -1 if the connection has ended or stays silent.
int nextByte() {
  for (unsigned long start = millis(); !client.available(); delay(1)) {
    if (!client.connected() || millis() - start > TIMEOUT) return -1;
  }
  return client.read();
}

// A line of the reply's head, in lower case and cut to the buffer.
bool readLine(char* line, uint8_t size) {
  uint8_t length = 0;
  for (int c; (c = nextByte()) != '\n';) {
    if (c < 0) return false;
    if (c != '\r' && length + 1 < size) line[length++] = tolower(c);
  }
  line[length] = 0;
  return true;
}

bool download() {
  if (!client.connect(IPAddress(192, 168, 1, 10), 80)) return false;
  client.print("GET /readings HTTP/1.0\r\nHost: logger.example\r\n\r\n");

  char line[48];
  if (!readLine(line, sizeof line) || strncmp(line, "http/1.", 7)) return false;
  if (atoi(line + 9) != 200) return false;
  long length = -1;
  do {
    if (!readLine(line, sizeof line)) return false;
    if (!strncmp(line, "content-length:", 15)) length = atol(line + 15);
  } while (line[0]);

  for (long count = 0; count != length; count++) {
    if (count > 0 && !client.available()) break;  // The whole page has been read.
    int c = nextByte();
    if (c < 0) return length < 0 && !client.connected();
    if (!file.write(c)) return false;
  }
  return true;
}

void setup() {
  Serial.begin(9600);
  client.begin(mac, IPAddress(192, 168, 1, 177));
  bool isSaved = file.create("DATA    TXT") && download() && file.close();
  client.stop();
  Serial.println(isSaved ? "Saved." : "The download failed.");
}

void loop() {}
