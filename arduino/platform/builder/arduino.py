"""SCons script: the Arduino framework, from Debian's package arduino-core-avr."""

from SCons.Script import DefaultEnvironment

ROOT = "/usr/share/arduino/hardware/arduino/avr"
CORE = f"{ROOT}/cores/arduino"

env = DefaultEnvironment()
env.Append(
    # The core uses DECIMAL_DIG, which Debian's compiler defines for C only.
    CPPDEFINES=[("ARDUINO", 10807), "ARDUINO_ARCH_AVR", ("DECIMAL_DIG", 9)],
    # As in the Arduino IDE, on which many sketches and libraries rely.
    CXXFLAGS=["-fpermissive", "-Wno-error=narrowing"],
    CPPPATH=[CORE, f"{ROOT}/variants/{env.BoardConfig().get('build.variant')}"],
    LIBSOURCE_DIRS=[f"{ROOT}/libraries"],
)
env.Prepend(LIBS=[env.BuildLibrary("$BUILD_DIR/core", CORE)])
