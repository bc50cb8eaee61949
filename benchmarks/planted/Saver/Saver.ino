// Holt alle fuenf Minuten eine Datei per HTTP und legt sie auf der SD-Karte ab.
// Geschrieben wird abwechselnd TARIF_A.CSV und TARIF_B.CSV. AKTUELL.TXT nennt
// die gueltige Kopie, so dass ein Abbruch nie die letzte gute Datei kostet.
#include <SPI.h>
#include <Ethernet.h>
#include <SD.h>

const byte SD_CS = 4, ETH_CS = 10;
const byte TCP_CLOSE_WAIT = 0x1C;  // Gegenstelle hat ordentlich geschlossen
const unsigned long INTERVALL = 300000UL;
const unsigned long MAX_PAUSE = 20000UL;
const unsigned long MAX_DAUER = 600000UL;
const char SERVER[] = "daten.example.org";
byte mac[] = { 0x02, 0x5A, 0x31, 0x7C, 0x10, 0x01 };

EthernetClient client;
bool netzBereit = false;
byte fehlversuche = 0;
unsigned long letzterAbruf;

bool fehler(const __FlashStringHelper *text) {
  Serial.print(F("Fehler: "));
  Serial.println(text);
  return false;
}

bool verbinde() {
  if (!netzBereit || fehlversuche >= 3) {
    fehlversuche = 0;
    netzBereit = Ethernet.begin(mac, 15000) == 1;
    if (!netzBereit) return fehler(F("keine Adresse per DHCP"));
  }
  client.setConnectionTimeout(8000);
  if (client.connect(SERVER, 80) != 1) {
    fehlversuche++;
    return fehler(F("Server nicht erreichbar"));
  }
  fehlversuche = 0;
  client.print(F("GET /tarif.csv HTTP/1.0\r\nHost: "));
  client.print(SERVER);
  client.print(F("\r\nUser-Agent: Saver/1.0\r\nConnection: close\r\n\r\n"));
  return true;
}

// Liest eine Kopfzeile; was nicht in den Puffer passt, wird verworfen.
bool liesZeile(char *zeile, byte platz, unsigned long start) {
  byte n = 0;
  while (millis() - start < MAX_PAUSE) {
    int c = client.read();
    if (c < 0) {
      if (!client.connected()) break;
    } else if (c == '\n') {
      zeile[n] = '\0';
      return true;
    } else if (c != '\r' && n < platz - 1) {
      zeile[n++] = c;
    }
  }
  return false;
}

// laenge bleibt -1, wenn der Server keine nennt.
bool liesKopf(long &laenge) {
  char zeile[48];
  unsigned long start = millis();
  laenge = -1;
  if (!liesZeile(zeile, sizeof zeile, start)) return fehler(F("keine Antwort"));
  if (strlen(zeile) < 12 || strncmp_P(zeile, PSTR("HTTP/1."), 7)) return fehler(F("kein HTTP"));
  Serial.println(zeile);
  if (atoi(zeile + 9) != 200) return fehler(F("Server liefert die Datei nicht"));
  while (liesZeile(zeile, sizeof zeile, start)) {
    if (zeile[0] == '\0') return true;
    if (!strncasecmp_P(zeile, PSTR("Content-Length:"), 15)) laenge = atol(zeile + 15);
    if (!strncasecmp_P(zeile, PSTR("Transfer-Encoding:"), 18)) return fehler(F("unerwartete Kodierung"));
  }
  return fehler(F("Kopf abgebrochen"));
}

bool empfange(File &datei, long laenge, long &bytes) {
  byte puffer[64];
  unsigned long start = millis(), zuletzt = start;
  while (laenge < 0 || bytes < laenge) {
    if (millis() - start > MAX_DAUER) return fehler(F("Abruf dauert zu lange"));
    int n = client.read(puffer, sizeof puffer);
    if (n > 0) {
      if (laenge >= 0 && n > laenge - bytes) n = laenge - bytes;
      if (datei.write(puffer, n) != (size_t)n) return fehler(F("Karte voll oder defekt"));
      bytes += n;
      zuletzt = millis();
    } else if (!client.connected()) {
      if (laenge < 0 && client.status() == TCP_CLOSE_WAIT) break;
      return fehler(F("Verbindung abgerissen"));
    } else if (millis() - zuletzt > MAX_PAUSE) {
      return fehler(F("Server schweigt"));
    }
  }
  return bytes > 0 || fehler(F("Datei ist leer"));
}

// Liefert den Buchstaben der gueltigen Kopie, '-' fuer keine, -1 bei Fehler.
int liesMarke() {
  File marke = SD.open("AKTUELL.TXT", O_RDWR | O_CREAT);
  if (!marke) return -1;
  int kopie = marke.size() ? marke.read() : '-';
  marke.close();
  return kopie;
}

bool setzeMarke(char kopie) {
  File marke = SD.open("AKTUELL.TXT", O_RDWR | O_CREAT | O_SYNC);
  bool ok = marke && marke.write(kopie) == 1;
  marke.close();
  return ok || fehler(F("AKTUELL.TXT nicht geschrieben"));
}

bool speichere(long laenge) {
  int alt = liesMarke();
  if (alt < 0) return fehler(F("AKTUELL.TXT nicht lesbar"));
  char name[] = "TARIF_A.CSV";
  if (alt == 'A') name[6] = 'B';
  File datei = SD.open(name, O_WRITE | O_CREAT | O_TRUNC);
  if (!datei) return fehler(F("Datei nicht angelegt"));
  long bytes = 0;
  bool ok = empfange(datei, laenge, bytes);
  datei.close();
  if (!ok) {
    SD.remove(name);
    return false;
  }
  datei = SD.open(name);
  ok = datei && datei.size() == (unsigned long)bytes;
  datei.close();
  if (!ok) return fehler(F("Datei auf der Karte unvollstaendig"));
  if (!setzeMarke(name[6])) return false;
  Serial.print(bytes);
  Serial.print(F(" Bytes gespeichert in "));
  Serial.println(name);
  return true;
}

bool abruf() {
  if (!SD.begin(SD_CS)) return fehler(F("keine SD-Karte"));
  long laenge;
  bool ok = verbinde() && liesKopf(laenge) && speichere(laenge);
  client.stop();
  return ok;
}

void setup() {
  Serial.begin(9600);
  digitalWrite(SD_CS, HIGH);
  pinMode(SD_CS, OUTPUT);
  digitalWrite(ETH_CS, HIGH);
  pinMode(ETH_CS, OUTPUT);
  Serial.println(F("Saver startet"));
  letzterAbruf = millis() - INTERVALL;
}

void loop() {
  if (netzBereit && Ethernet.maintain() == 3) netzBereit = fehler(F("DHCP-Lease verloren"));
  if (millis() - letzterAbruf >= INTERVALL) {
    letzterAbruf = millis();
    if (!abruf()) Serial.println(F("Neuer Versuch beim naechsten Termin"));
  }
}
