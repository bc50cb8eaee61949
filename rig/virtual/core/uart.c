// USART0, in place of simavr's, whose bytes take 11 bit times and whose queue hides overruns.
#include <avr_uart.h>
#include <string.h>

#include "core.h"

enum { UCSRA = 0xC0, UCSRB = 0xC1, UBRRL = 0xC4, UBRRH = 0xC5, UDR = 0xC6 };
enum { U2X = 0x02, OVERRUN = 0x08, DATA_EMPTY = 0x20, SENT = 0x40, RECEIVED = 0x80 };
enum { TRANSMITTER_ON = 0x08, RECEIVER_ON = 0x10 };
enum { QUEUE_SIZE = 1 << 16 };

// 0 for a host that takes the board's speed, and waits for its receiver.
unsigned uart_host_baud;
// What the board has sent, and at which cycles; Python empties it between runs.
uint8_t uart_output[QUEUE_SIZE];
uint64_t uart_output_cycles[QUEUE_SIZE];
unsigned uart_output_length;

static avr_uart_t* vectors;
static uint8_t line[QUEUE_SIZE];
static uint16_t line_read, line_written;
static struct {
  uint8_t status;
  uint8_t received[2], received_count;
  uint8_t shifting, waiting;
  bool is_shifting, host_waits;
} usart;

static unsigned byte_cycles(void) {
  unsigned divisor = ((avr->data[UBRRH] & 0x0F) << 8 | avr->data[UBRRL]) + 1;
  return divisor * (usart.status & U2X ? 8 : 16) * 10;
}

static unsigned host_byte_cycles(void) {
  return uart_host_baud ? CPU_HZ * 10 / uart_host_baud : byte_cycles();
}

static uint8_t over_the_line(uint8_t byte) {
  unsigned percent = 100 * byte_cycles() / host_byte_cycles();
  return percent >= 96 && percent <= 104 ? byte : byte | 0xE0;
}

static void follow(avr_int_vector_t* vector, uint8_t flag) {
  // The enable bits in UCSRB lie where their flags do in UCSRA.
  if (!(usart.status & avr->data[UCSRB] & flag)) {
    if (vector->pending) avr_clear_interrupt(avr, vector);
  } else if (avr->sreg[S_I] && !vector->pending) {
    avr_raise_interrupt(avr, vector);
    if (flag == SENT) usart.status &= ~SENT;
  }
}

void uart_raise_interrupts(void) {
  follow(&vectors->rxc, RECEIVED);
  follow(&vectors->udrc, DATA_EMPTY);
  if (!vectors->txc.pending) follow(&vectors->txc, SENT);
}

static avr_cycle_count_t byte_sent(avr_t* cpu, avr_cycle_count_t when, void* unused) {
  (void)cpu, (void)unused;
  idle_forget();
  trace(SERIAL_OUT, when - byte_cycles(), byte_cycles() / 10, usart.shifting, 0);
  if (uart_output_length < QUEUE_SIZE) {
    uart_output_cycles[uart_output_length] = when;
    uart_output[uart_output_length++] = over_the_line(usart.shifting);
  }
  usart.is_shifting = !(usart.status & DATA_EMPTY);
  usart.shifting = usart.waiting;
  usart.status |= usart.is_shifting ? DATA_EMPTY : SENT;
  return usart.is_shifting ? when + byte_cycles() : 0;
}

static avr_cycle_count_t byte_arrived(avr_t* cpu, avr_cycle_count_t when, void* unused) {
  (void)unused;
  usart.host_waits = !uart_host_baud && !(cpu->data[UCSRB] & RECEIVER_ON);
  if (usart.host_waits) return 0;
  idle_forget();
  uint8_t byte = line[line_read++];
  trace(SERIAL_IN, when - host_byte_cycles(), host_byte_cycles() / 10, byte, 0);
  if (cpu->data[UCSRB] & RECEIVER_ON) {
    if (usart.received_count < sizeof usart.received) {
      usart.received[usart.received_count++] = over_the_line(byte);
      usart.status |= RECEIVED;
    } else {
      usart.status |= OVERRUN;
    }
  }
  return line_read == line_written ? 0 : when + host_byte_cycles();
}

static void write_register(avr_t* cpu, avr_io_addr_t address, uint8_t value, void* unused) {
  (void)unused;
  if (address == UCSRA) {
    usart.status = (usart.status & ~U2X & ~(value & SENT)) | (value & U2X);
  } else if (address != UDR) {
    cpu->data[address] = value;
    if (usart.host_waits && cpu->data[UCSRB] & RECEIVER_ON) {
      usart.host_waits = false;
      avr_cycle_timer_register(cpu, host_byte_cycles(), byte_arrived, NULL);
    }
  } else if (!(cpu->data[UCSRB] & TRANSMITTER_ON) || !(usart.status & DATA_EMPTY)) {
    return;
  } else if (usart.is_shifting) {
    usart.waiting = value;
    usart.status &= ~DATA_EMPTY;
  } else {
    usart.shifting = value;
    usart.is_shifting = true;
    avr_cycle_timer_register(cpu, byte_cycles(), byte_sent, NULL);
  }
  uart_raise_interrupts();
}

static uint8_t read_register(avr_t* cpu, avr_io_addr_t address, void* unused) {
  (void)cpu, (void)unused;
  if (address == UCSRA) return idle_follow_poll(usart.status);
  uint8_t byte = usart.received[0];
  if (usart.received_count) {
    usart.received[0] = usart.received[1];
    usart.status &= --usart.received_count ? ~OVERRUN : ~(OVERRUN | RECEIVED);
    uart_raise_interrupts();
  }
  return byte;
}

// Puts the host's bytes on the line, as many as it holds.
void uart_send(const uint8_t* data, unsigned length) {
  if (length && line_read == line_written) {
    avr_cycle_timer_register(avr, host_byte_cycles(), byte_arrived, NULL);
  }
  while (length-- && (uint16_t)(line_written + 1) != line_read) line[line_written++] = *data++;
}

unsigned uart_baud(void) {
  return avr->data[UCSRB] & (TRANSMITTER_ON | RECEIVER_ON) ? CPU_HZ * 10 / byte_cycles() : 0;
}

bool uart_has_drained(void) {
  return !usart.is_shifting && !(avr->sreg[S_I] && avr->data[UCSRB] & DATA_EMPTY);
}

void uart_reset(void) {
  memset(&usart, 0, sizeof usart);
  usart.status = DATA_EMPTY;
  avr->data[UCSRB] = 0;
  line_read = line_written;
}

void uart_attach(void) {
  vectors = NULL;
  while ((vectors = next_module("uart", vectors))->name != '0') continue;
  const avr_io_addr_t written[] = {UCSRA, UCSRB, UBRRL, UBRRH, UDR};
  for (unsigned i = 0; i < sizeof written / sizeof *written; i++) {
    hook_write(written[i], write_register);
  }
  hook_read(UCSRA, read_register);
  hook_read(UDR, read_register);
}
