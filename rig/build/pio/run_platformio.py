"""PlatformIO's command, but it takes a read-only project: the rig has it write elsewhere."""

import sys

from platformio.__main__ import main
from platformio.run.cli import cli

if __name__ == "__main__":
    for parameter in cli.params:
        if parameter.name == "project_dir":
            parameter.type.writable = False
    sys.exit(main())
