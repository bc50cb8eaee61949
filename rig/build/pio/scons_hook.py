"""SCons script that PlatformIO runs before the platform's own, in each of the rig's builds."""

import atexit
import os
from pathlib import Path

from SCons.Script import DefaultEnvironment  # type: ignore[import-untyped]
from SCons.Script.SConscript import global_exports  # type: ignore[import-untyped]

env = DefaultEnvironment()

# -MD lists the files that each object was made from. SCons does not see into the header of
# macros, so a new value recompiles only what the rig has found to use it.
compiling = ["-gdwarf-4", "-MD", "-include", env.File(os.environ["TAGRIG_MACROS"])]
if original := os.environ.get("TAGRIG_ORIGINAL_SOURCES"):
    compiling += ["-iquote", env.Literal(original)]
env.Append(CCFLAGS=compiling, ASPPFLAGS=compiling, LINKFLAGS=["-gdwarf-4"])


@atexit.register
def write_final_flags() -> None:
    project_env = global_exports.get("projenv", env)
    flags = project_env.subst("$_CPPDEFFLAGS $CCFLAGS $CFLAGS $CXXFLAGS") + env.subst("$LINKFLAGS")
    Path(os.environ["TAGRIG_FINAL_FLAGS"]).write_bytes(os.fsencode(flags))
