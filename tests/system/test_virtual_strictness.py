"""The models report what real chips would punish. Each program here makes one mistake."""

import subprocess
import time

import pytest

from rig.virtual import VirtualBoard

# Correct for an Uno as it stands: it initialises the card, writes a sector, and reads the chip.
PROGRAM = r"""
#include <avr/io.h>

static volatile uint8_t data[1500];

static uint8_t send(uint8_t byte) {
  SPDR = byte;
  while (!(SPSR & 1 << SPIF)) continue;
  return SPDR;
}

static uint8_t command(uint8_t index, uint8_t crc) {
  send(0x40 | index);
  for (int i = 0; i < 4; i++) send(0);
  send(crc);
  send(0xFF);
  return send(0xFF);
}

static void recurse(uint8_t depth) {
  volatile uint8_t frame[50];
  if (depth) recurse(depth - 1);
  data[0] = frame[0];
}

int main(void) {
  PORTB = 1 << PB2;
  PORTD = DDRD = 1 << PD4;
  DDRB = 1 << PB2 | 1 << PB3 | 1 << PB5;
  SPCR = 1 << SPE | 1 << MSTR | 1 << SPR1;  // 250 kHz
  for (int i = 0; i < 10; i++) send(0xFF);
  PORTD = 0;
  command(0, 0x95);
  do command(55, 1); while (command(41, 1));
  command(24, 1);
  send(0xFE);
  for (int i = 0; i < 515; i++) send(0xFF);
  while (send(0xFF) != 0xFF) continue;
  command(13, 1);
  PORTD = 1 << PD4; send(0xFF);
  PORTB = 0;
  send(0x0F); send(0); send(0); send(0);
  PORTB = 1 << PB2;
  recurse(5);
  for (;;) continue;
}
"""
# The part of the report, the right text, and the wrong one.
MISTAKES = [
    ("both chip selects are low", "PORTD = 1 << PD4; send(0xFF);", ""),
    ("above 400 kHz before it was initialised", "// 250 kHz", "SPSR = 1 << SPI2X;"),
    ("a command while it was busy", "while (send(0xFF) != 0xFF) continue;", ""),
    ("the stack has grown into the static data", "recurse(5)", "recurse(12)"),
    ("CMD0 before 74 clocks", "i < 10", "i < 9"),
    ("the card still drives MISO", "PD4; send(0xFF);", "PD4;"),
    ("chip select rose inside a block", "send(0xFE);", "send(0xFE); PORTD = 1 << PD4; PORTD = 0;"),
    ("before the previous SPI byte had ended", "send(0x0F);", "SPDR = 0x0F;"),
]


def violations_of(source, folder, *quirks):
    elf = folder / "program.elf"
    command = ["avr-gcc", "-mmcu=atmega328p", "-Os", "-xc", "-", "-o", elf]
    subprocess.run(command, input=source, text=True, check=True)
    with VirtualBoard(firmware=elf, quirks=["card=fat16-bare", *quirks]) as board:
        # Board time, of which the program needs a quarter.
        while board.now < 0.2:
            time.sleep(0.02)
        assert board.written_sectors() == [0]
        return board.violations()


def test_a_correct_program_is_not_reported(tmp_path):
    assert violations_of(PROGRAM, tmp_path) == []


@pytest.mark.parametrize(("report", "right", "wrong"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_reported(tmp_path, report, right, wrong):
    assert PROGRAM.count(right) == 1
    [found] = violations_of(PROGRAM.replace(right, wrong), tmp_path)
    assert report in found


def test_a_tolerated_report_hides_no_other(tmp_path):
    source = PROGRAM.replace("PD4; send(0xFF);", "PD4;").replace("i < 10", "i < 9")
    [found] = violations_of(source, tmp_path, "tolerate=MISO,400 kHz")
    assert "before 74 clocks" in found


def test_a_phase_correct_timer_overflows_every_2_ms(tmp_path):
    # The stack overflows after 20 ms, or after 10 s; 0.2 s are watched.
    wait = "TCCR1A = 1; TCCR1B = 3; for (int i = 0; i < %d; i++) {"
    wait += "while (!(TIFR1 & 1)) continue; TIFR1 = 1; } recurse(12)"
    assert violations_of(PROGRAM.replace("recurse(5)", wait % 10), tmp_path)
    assert not violations_of(PROGRAM.replace("recurse(5)", wait % 5000), tmp_path)
