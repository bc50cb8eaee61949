"""SCons script: compile, link, make the hex file and upload it with the tools on the PATH."""

from SCons.Script import COMMAND_LINE_TARGETS, AlwaysBuild, Default, DefaultEnvironment

env = DefaultEnvironment()
machine = ["-mmcu=$BOARD_MCU"]
optimise = ["-Os", "-gdwarf-4", "-flto"]

env.Replace(
    AR="avr-gcc-ar",
    AS="avr-as",
    CC="avr-gcc",
    CXX="avr-g++",
    OBJCOPY="avr-objcopy",
    RANLIB="avr-gcc-ranlib",
    ARFLAGS=["rc"],
    PROGNAME="firmware",
    PROGSUFFIX=".elf",
    SIZETOOL="avr-size",
    SIZECHECKCMD="$SIZETOOL -A -d $SOURCES",
    SIZEPROGREGEXP=r"^\.(?:text|data)\s+(\d+).*",
    SIZEDATAREGEXP=r"^\.(?:data|bss|noinit)\s+(\d+).*",
    # -D: the Mega's bootloader refuses a chip erase, and optiboot needs none.
    UPLOADERFLAGS=["-p", "$BOARD_MCU", "-c", "$UPLOAD_PROTOCOL", "-b", "$UPLOAD_SPEED", "-D"],
    UPLOADCMD='avrdude $UPLOADERFLAGS -P "$UPLOAD_PORT" -U flash:w:$SOURCE:i',
)
env.Append(
    ASFLAGS=machine,
    ASPPFLAGS=[*machine, "-x", "assembler-with-cpp"],
    CCFLAGS=[*machine, *optimise, "-ffunction-sections", "-fdata-sections"],
    CFLAGS=["-std=gnu11"],
    CXXFLAGS=["-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"],
    CPPDEFINES=[("F_CPU", "$BOARD_F_CPU")],
    LINKFLAGS=[*machine, *optimise, "-fuse-linker-plugin", "-Wl,--gc-sections"],
    LIBS=["m"],
)

image = env.File("$BUILD_DIR/${PROGNAME}.hex")
if "nobuild" not in COMMAND_LINE_TARGETS:
    to_hex = env.VerboseAction("$OBJCOPY -O ihex -R .eeprom $SOURCE $TARGET", "Making $TARGET")
    program = env.BuildProgram()
    env.Depends(env.Command(image, program, to_hex), "checkprogsize")

AlwaysBuild(env.Alias("nobuild", image))
AlwaysBuild(env.Alias("upload", image, env.VerboseAction("$UPLOADCMD", "Uploading $SOURCE")))
Default(env.Alias("buildprog", image))
