"""The options that the command, the plugin and the settings files share.

Every pytest run imports this module, so it imports next to nothing.
"""

from typing import NamedTuple


class Option(NamedTuple):
    name: str
    metavar: str | None
    help: str
    many: bool = False

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")


BUILD = (
    Option("board", "NAME", "uno (the default), mega, nano, nano-old, or one in the settings."),
    Option("sketch", "PATH", "Any sketch, unmodified: a folder, a project, .ino, .elf or .hex."),
    Option("project", "DIR", "A PlatformIO project that speaks the serial protocol."),
    Option("env", "NAME", "The PlatformIO environment to build."),
)
PORT = Option("port", "PORT", "A serial port or its URL, 'auto' or 'virtual' (the default).")
BAUD = Option("baud", "N", "The serial port's speed, unless a sketch's image tells it (115200).")
VIRTUAL = (
    Option(
        "shield", "CHIP", "The shield's chip: w5100, w5100s or w5500; by default a sketch's own."
    ),
    Option("quirk", "NAME[=VALUE]", "A hardware fault of the virtual board.", many=True),
)
BENCH = (
    PORT,
    BAUD,
    *BUILD,
    *VIRTUAL,
    Option("board-ip", "ADDRESS[/BITS]", "The board's address (24 bits); without it, DHCP."),
    Option("gateway", "ADDRESS", "The gateway for a fixed address; the subnet's first by default."),
    Option("host-ip", "ADDRESS", "The address to serve on; by default the one facing the board."),
    Option("http-port", "N", "The TCP port to serve on; by default any free one."),
    Option("power-cycle", "COMMAND", "Cuts and restores the power of a board that stays silent."),
    Option("no-flash", None, "Use the firmware that the board already has."),
    Option("bootloader", None, "Flash the virtual board through its bootloader, as a real one."),
)
JUDGING = (
    Option("output", "WHERE", "Compare only card:NAME, serial, pin:N, lcd or request.", many=True),
    Option("expect", "WHAT", "clean, copy, append, reply, codes or MODULE:FUNCTION."),
    Option("ignore", "REGEX", "Lines of the output that do not count.", many=True),
    Option("must-succeed", None, "Giving up fails."),
    Option("without", "PROMISE", "The firmware lacks: atomic, redirects or progress.", many=True),
    Option("done", "TEXT", "What the sketch prints when it has succeeded."),
    Option("gave-up", "TEXT", "What the sketch prints when it has given up."),
    Option("patience", "TIME", "How long the sketch may take after the server (100s)."),
    Option("rounds", "N", "Judge this many rounds; with 1, a sketch need not repeat."),
    Option("route", "PATH=FILE", "Serve this file at this path; others get the page.", many=True),
    Option("send", "TEXT[@TIME]", "A line to type to the sketch.", many=True),
    Option("pin", "PIN=LEVEL[@TIME]", "An input: 2=low, A0=2.5V or 2=press@3s.", many=True),
    Option("card-file", "FILE", "A file that the sketch needs on its card.", many=True),
)
RATE = Option("rate", "RATE", "Bytes a second: 300, 2k, 1.5kB/s or max. Repeatable.", many=True)
SEED = Option("seed", "N", "The seed of all that is random in a plan (0).")
FAULTS = (
    Option("fault", "FAULT", "A planned fault, such as stall@2048:6s. Repeatable.", many=True),
    SEED,
)
ALTERATIONS = (
    Option("size", "BYTES", "Learn from the page, then serve it grown to this size."),
    Option("every-byte", None, "Learn from the page, then serve one with every byte value."),
    Option("second-start", None, "Start the sketch on the card that a clean run has left."),
)
NETWORK = Option("network", "NAME", "A rate with its faults, such as slow-3g or bad-wifi.")
RETRIES = (
    Option("idle", "TIME", "The board's idle timeout (10s)."),
    Option("attempts", "N", "The board's attempts without progress (4)."),
)
INSPECTION = (
    Option("coverage", "DIR", "Write lcov.info here: the lines that the virtual board ran."),
    Option("profile", None, "Print the virtual board's cycles by function."),
    Option("trace", "FILE.vcd", "Save SPI, the selects and the serial line as waveforms."),
    Option("gdb", None, "Hold the virtual board at the download's start, for avr-gdb."),
)
ARTIFACTS = Option("artifacts", "DIR", "Keep each check's result, logs and card file here.")
PAGES = Option("pages", "DIR", "A page or folder in place of the bundled pages.", many=True)
MIN_SPEED = Option("min-speed", "RATE", "Fail if the fastest download is slower than this.")
BASELINE = Option("baseline", "FILE", "The known findings and speed; only what is worse fails.")
ROWS = (
    Option("only", "PATTERN", "Run only the survey's rows whose names match.", many=True),
    Option("skip", "PATTERN", "Leave out the survey's rows whose names match.", many=True),
)

ALL = (
    *BENCH,
    *JUDGING,
    RATE,
    *FAULTS,
    *ALTERATIONS,
    NETWORK,
    *RETRIES,
    *INSPECTION,
    ARTIFACTS,
    PAGES,
    MIN_SPEED,
    BASELINE,
    *ROWS,
)

# The headings of a command's --help. An option stands under the first that has it.
GROUPS = {
    "Firmware": BUILD,
    "What the firmware is given, and how it is judged": (*JUDGING, *RETRIES, MIN_SPEED, BASELINE),
    "Downloads": (PAGES, *ROWS, RATE, *FAULTS, *ALTERATIONS, NETWORK),
    "Results": (ARTIFACTS,),
    "Virtual board": (*VIRTUAL, *INSPECTION),
    "Board and network": BENCH,
}
# Options of single commands that say where results go.
_RESULTS = ("all", "csv", "html", "json", "junit", "summary", "update-baseline")


def group_of(name: str, is_shared: bool) -> str | None:
    if not is_shared:
        return "Results" if name in _RESULTS else None
    return next((title for title, group in GROUPS.items() if name in (o.name for o in group)), None)
