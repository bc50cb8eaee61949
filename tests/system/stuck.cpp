// Ways to hang or crash that mislead a reader of the stack. test_places.py finds the marked lines.
#include <avr/interrupt.h>
#include <avr/wdt.h>
#include <setjmp.h>
#include <string.h>

#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

volatile char never, sink;
void (*volatile nothing)();
jmp_buf escape;

APART void spin() {
  while (!never) sink = 1;  // spin
}

APART void innocent(char depth) {
  if (depth) innocent(depth - 1);
  sink = 2;
}

APART void with_old_returns_in_its_frame() {
  volatile char room[40];
  room[0] = 0;
  spin();  // roomy
  sink = room[0];
}

APART void stale() {
  innocent(9);
  with_old_returns_in_its_frame();  // stale
  sink = 3;
}

APART void tail() {
  sink = 4;
  spin();
}

struct Waiter {
  virtual void wait() = 0;
};

struct Poller : Waiter {
  INLINED void poll() {
    spin();  // poll
    sink = 5;
  }
  void wait() {
    poll();  // wait
    sink = 6;
  }
} poller;
Waiter* volatile waiter = &poller;

APART void smash() {
  char buffer[4];
  memset(buffer, 0x31, 10 + never);
  sink = buffer[never + 0];
}

APART void null() {
  nothing();  // null
  sink = 7;
}

APART void leave() { longjmp(escape, 1); }

APART void jumps_back() {
  if (!setjmp(escape)) leave();
  spin();  // jumps_back
  sink = 8;
}

ISR(TIMER0_OVF_vect) {
  while (never == 0) sink = 9;  // handler
}

APART void interrupted() {
  TCCR0B = TIMSK0 = 1;
  sei();
  spin();  // interrupted
  sink = 10;
}

APART void starves() {
  wdt_enable(WDTO_15MS);
  spin();  // starves
  sink = 11;
}

void (*volatile ways[])() = {stale, tail, smash, null, jumps_back, interrupted, starves};

int main() {
  UCSR0B = _BV(RXEN0);
  loop_until_bit_is_set(UCSR0A, RXC0);
  unsigned char way = UDR0 - '0';
  if (way == 7) waiter->wait();  // virtual
  sink = 12;
  ways[way]();  // main
  sink = 13;
}
