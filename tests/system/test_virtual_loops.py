"""Random waiting loops end at the same time and in the same state, skipped or run in full."""

import random

import pytest

from benchmarks.waiting import run
from rig.build.sketch import build_sketch
from rig.virtual import VirtualBoard

pytestmark = pytest.mark.timeout(300)
LOOPS, SLOT = 40, 80
TYPES = ("uint8_t", "int8_t", "uint16_t", "int16_t", "uint32_t", "int32_t")


def expression(rng, names, depth=3):
    if not depth:
        return rng.choice(names)
    one, other = expression(rng, names, depth - 1), expression(rng, names, rng.randrange(depth))
    number = rng.choice([1, 3, 7, 40, 200, 1000, 70000])
    form = rng.choice(
        [
            *(f"{one} {operator} {other}" for operator in "+-^&|"),
            *(f"{one} {operator} {number}UL" for operator in "+-^/%"),
            *(f"{operator}{one}" for operator in "~-"),
            f"{one} >> {rng.randint(1, 3)}",
            f"{one} << {rng.randint(1, 3)}",
        ]
    )
    return f"({rng.choice(TYPES)})({form})"


def waiting_loop(rng, number):
    """It ends by the clock, or by a count while it works on a state. Both are printed."""
    if number % 2:
        test = f"{expression(rng, ['a', 'b'], 2)} == {rng.randrange(256)}"
        body = f"a = {expression(rng, 'abn')} + n; b ^= {expression(rng, 'abn', 2)};"
        if number % 4 == 1:
            body += "delay(1);"
        most = 30 if number % 4 == 1 else 500
        loop = f"do {{ {body} }} while (++n < {most} && !({test}));"
    else:
        value = expression(rng, ["t", "t", "(t - start)"])
        relation = rng.choice(["==", "<", ">="])
        then = f"({{ uint32_t t = start + {rng.randrange(10, 45)}; {value}; }})"
        test = f"(t - start >= 50) | ((t - start > 3) & ({value} == goal))"
        if relation != "==":
            test = f"t - start >= 50 || (t - start > 3 && {value} {relation} goal)"
        loop = f"auto goal = {then}; uint32_t t; do a = t = millis(); while (!({test})); n = t;"
    return f"""void __attribute__((noinline)) wait{number}(uint32_t start) {{
      {rng.choice(TYPES)} b = start; uint32_t n = 0; a = 0;
      while ((int32_t)(millis() - start) < 0) continue;
      {loop}
      Serial.print(n); Serial.print(' '); Serial.print(a); Serial.print(' '); Serial.println(b);
    }}"""


@pytest.mark.parametrize(
    ("seed", "model"),
    [(0, "uno"), *(pytest.param(seed, "mega", marks=pytest.mark.long) for seed in (1, 2))],
)
def test_a_skipped_loop_ends_as_one_that_is_run(tmp_path, seed, model):
    rng = random.Random(seed)
    loops = "\n".join(waiting_loop(rng, number) for number in range(LOOPS))
    calls = "".join(f"wait{n}(first + {SLOT * (n + 1)});" for n in range(LOOPS))
    (tmp_path / "Loops.ino").write_text(
        f"volatile uint32_t a;\n{loops}\nvoid loop() {{}}\n"
        f"void setup() {{ Serial.begin(1000000); uint32_t first = millis(); {calls} }}\n"
    )
    printed = []
    with VirtualBoard(
        model, firmware=build_sketch(tmp_path / "Loops.ino", model=model).elf
    ) as board:
        for quirks in ([], ["no-skipping"]):
            board.set_quirks("clock-wrap=millis32@1", *quirks)
            events = run(board, [], SLOT * (LOOPS + 2) / 1000)
            printed.append(b"".join(each.data for each in events if each.kind == "serial"))
    assert len(printed[1].splitlines()) == LOOPS
    assert printed[0].splitlines() == printed[1].splitlines()
