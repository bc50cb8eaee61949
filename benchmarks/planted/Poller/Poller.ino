// Consulta cada 30 s el estado del invernadero y gobierna la calefaccion.
// Sin datos validos durante cinco minutos, la calefaccion se apaga.
#include <SPI.h>
#include <Ethernet.h>

const byte PIN_SD = 4, PIN_RELE = 7;  // rele activo a nivel alto
const unsigned long INTERVALO = 30000UL;
const unsigned long ESPERA = 15000UL;
const unsigned long CADUCIDAD = 300000UL;
const float ENCENDER = 18.0, APAGAR = 20.0;
const char SERVIDOR[] = "clima.example.org";
byte mac[] = { 0x02, 0x5A, 0x31, 0x7C, 0x10, 0x02 };

EthernetClient cliente;
char cuerpo[512];
bool hayRed = false, calentando = false;
byte fallos = 0;
unsigned long ultimaConsulta, ultimoDato, inicio;

bool error(const __FlashStringHelper *texto) {
  Serial.print(F("Error: "));
  Serial.println(texto);
  return false;
}

void ponerRele(bool encendido) {
  calentando = encendido;
  digitalWrite(PIN_RELE, encendido ? HIGH : LOW);
}

bool pedir() {
  if (!hayRed || fallos >= 5) {
    fallos = 0;
    hayRed = Ethernet.begin(mac, 15000) == 1;
    if (!hayRed) return error(F("sin direccion DHCP"));
  }
  cliente.setConnectionTimeout(5000);
  if (cliente.connect(SERVIDOR, 80) != 1) {
    fallos++;
    return error(F("no se pudo conectar"));
  }
  fallos = 0;
  cliente.print(F("GET /page.json HTTP/1.0\r\nHost: "));
  cliente.print(SERVIDOR);
  cliente.print(F("\r\nAccept: application/json\r\nConnection: close\r\n\r\n"));
  inicio = millis();
  return true;
}

// Devuelve un byte, -1 si el servidor ha cerrado o -2 si se agota el plazo.
int leerByte() {
  while (millis() - inicio < ESPERA) {
    if (cliente.available()) return cliente.read();
    if (!cliente.connected()) return -1;
  }
  return -2;
}

bool leerLinea(char *linea, byte cabida) {
  byte n = 0;
  int c;
  while ((c = leerByte()) != '\n') {
    if (c < 0) return false;
    if (c != '\r' && n < cabida - 1) linea[n++] = c;
  }
  linea[n] = '\0';
  return true;
}

bool leerCabeceras(long &longitud) {
  char linea[48];
  longitud = -1;
  if (!leerLinea(linea, sizeof linea)) return error(F("sin respuesta"));
  if (strlen(linea) < 12 || strncmp_P(linea, PSTR("HTTP/1."), 7)) return error(F("no es HTTP"));
  if (atoi(linea + 9) != 200) {
    Serial.println(linea);
    return error(F("peticion rechazada"));
  }
  while (leerLinea(linea, sizeof linea)) {
    if (linea[0] == '\0') return true;
    if (!strncasecmp_P(linea, PSTR("Content-Length:"), 15)) longitud = atol(linea + 15);
  }
  return error(F("cabeceras incompletas"));
}

bool leerCuerpo(long longitud) {
  int n = 0;
  while (longitud < 0 || n < longitud) {
    int c = leerByte();
    if (c == -1 && longitud < 0) break;
    if (c < 0) return error(F("documento incompleto"));
    if (n >= (int)sizeof cuerpo - 1) return error(F("documento demasiado grande"));
    cuerpo[n++] = c;
  }
  while (n > 0 && isspace((byte)cuerpo[n - 1])) n--;
  cuerpo[n] = '\0';
  const char *p = saltarBlancos(cuerpo);
  return (*p == '{' && cuerpo[n - 1] == '}') || error(F("no es un JSON completo"));
}

const char *saltarBlancos(const char *p) {
  while (isspace((byte)*p)) p++;
  return p;
}

// El documento es un objeto plano; la clave se pasa con sus comillas.
bool buscarNumero(PGM_P clave, float &valor) {
  const char *p = cuerpo;
  do {
    p = strstr_P(p, clave);
    if (!p) return false;
    p = saltarBlancos(p + strlen_P(clave));
  } while (*p != ':');
  p = saltarBlancos(p + 1);
  char *fin;
  valor = strtod(p, &fin);
  char siguiente = *saltarBlancos(fin);
  return fin != p && isfinite(valor) && (siguiente == ',' || siguiente == '}');
}

bool aplicar() {
  float temperatura, humedad;
  if (!buscarNumero(PSTR("\"temperatura\""), temperatura)) return error(F("falta la temperatura"));
  if (temperatura < -50 || temperatura > 80) return error(F("temperatura imposible"));
  ultimoDato = millis();
  if (temperatura < ENCENDER) ponerRele(true);
  else if (temperatura > APAGAR) ponerRele(false);
  Serial.print(F("Temperatura: "));
  Serial.print(temperatura, 1);
  if (buscarNumero(PSTR("\"humedad\""), humedad)) {
    Serial.print(F("  Humedad: "));
    Serial.print(humedad, 0);
  }
  Serial.println(calentando ? F("  Calefaccion encendida") : F("  Calefaccion apagada"));
  return true;
}

void consultar() {
  long longitud;
  bool recibido = pedir() && leerCabeceras(longitud) && leerCuerpo(longitud);
  cliente.stop();
  if (recibido) aplicar();
}

void setup() {
  ponerRele(false);
  pinMode(PIN_RELE, OUTPUT);
  digitalWrite(PIN_SD, HIGH);
  pinMode(PIN_SD, OUTPUT);
  Serial.begin(9600);
  Serial.println(F("Termostato en marcha"));
  ultimaConsulta = millis() - INTERVALO;
}

void loop() {
  if (hayRed && Ethernet.maintain() == 3) hayRed = error(F("concesion DHCP perdida"));
  if (millis() - ultimaConsulta >= INTERVALO) {
    ultimaConsulta = millis();
    consultar();
  }
  if (calentando && millis() - ultimoDato > CADUCIDAD) {
    ponerRele(false);
    Serial.println(F("Sin datos recientes: calefaccion apagada"));
  }
}
