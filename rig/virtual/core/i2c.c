// The I2C bus, on which only the port expanders of display backpacks answer.
#include <avr_twi.h>
#include <string.h>

#include "core.h"

enum { ADDRESSES = 128, FIRST_EXPANDER = 0x20, LAST_EXPANDER = 0x27, OTHER_EXPANDER = 0x3F };

// How often each address was called.
unsigned i2c_calls[ADDRESSES];

static uint8_t latches[ADDRESSES];

static void follow_master(avr_irq_t* irq, uint32_t value, void* twi) {
  (void)irq;
  avr_twi_msg_t message = ((avr_twi_msg_irq_t){.u.v = value}).u.twi;
  avr_irq_t* answer = ((avr_twi_t*)twi)->io.irq + TWI_IRQ_INPUT;
  unsigned address = message.addr >> 1;
  idle_forget();
  if (message.msg & TWI_COND_START) i2c_calls[address]++;
  bool is_expander = address >= FIRST_EXPANDER && address <= LAST_EXPANDER;
  if (!machine_is_watched || !(is_expander || address == OTHER_EXPANDER)) return;
  if (message.msg & (TWI_COND_START | TWI_COND_WRITE)) {
    avr_raise_irq(answer, avr_twi_irq_msg(TWI_COND_ACK, message.addr, 1));
  }
  if (message.msg & TWI_COND_WRITE) hooks.expander_write(address, latches[address] = message.data);
  if (message.msg & TWI_COND_READ) {
    avr_raise_irq(answer, avr_twi_irq_msg(TWI_COND_READ, message.addr, latches[address]));
  }
}

void i2c_attach(void) {
  memset(i2c_calls, 0, sizeof i2c_calls);
  memset(latches, 0xFF, sizeof latches);
  avr_twi_t* twi = next_module("twi", NULL);
  avr_irq_register_notify(twi->io.irq + TWI_IRQ_OUTPUT, follow_master, twi);
}
