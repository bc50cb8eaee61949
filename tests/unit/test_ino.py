"""Sketches that the Arduino IDE accepts, converted and given to the real compiler."""

import subprocess

import pytest

from rig.build.ino import join_tabs, tabs_in
from rig.errors import UsageError

SKETCHES = {
    "later": "void setup() { later(1); }\nvoid later(int) {}",
    "heads": """
        void setup() { a(); b(0); c(0); d(); e(1); f(); g(); }
        static inline unsigned long a() { return 0; }
        const char *b(char **p) { return *p; }
        void
        c(void (*callback)(int, int))  // why
        { }
        int& d() { static int x; return x; }
        template <typename T> T e(T x) { return x; }
        __attribute__((noinline)) void f() {}
        char * g(void) { return 0; }""",
    "overloads": "void f(int);\nvoid setup() { f(1); f(1, 2); }\nvoid f(int){}\nvoid f(int, int){}",
    "default": "void f(int x = 1) {}\nvoid setup() { f(); g(); }\nvoid g() {}",
    "table": "void (*table[])() = {one, two};\nint n = 2;\nvoid one() {}\nvoid two() {}",
    "class": """
        struct Led { void on(); void show() { later(); } } led;
        void Led::on() {}
        void show(Led) {}
        void later() {}""",
    "late type": """
        void first() {}
        typedef struct { int x; } Point;
        enum Mode : char { ON };
        void setup() { move(Point(), ON); }
        void move(Point, Mode) {}""",
    "conditions": """
        #ifdef DEBUG
        void dump(Missing m) {}
        #endif
        void setup() { pick(); feature(); }
        #if 0
        it's off
        long pick() { return 0; }
        #else
        int pick() { return 0; }
        #endif
        #define FEATURE
        #ifdef FEATURE
        void feature() {}
        #endif""",
    "branches": """
        void setup() {
        #ifdef A
          if (1) {
        #else
          if (2) {
        #endif
            later(); } }
        void later() {}""",
    "literals": """
        const char *a = "} void x() { //", b = '{', *c = R"x(")}
        void y() {)x";
        /* void z() { */
        #define CALL() \\
          do { later(); } while (0)
        void setup() { CALL(); }
        void later() {}""",
    "blocks": """
        #define ISR(name) void name(void)
        namespace n { void inner() {} }
        extern "C" { void plain() {} }
        auto lambda = [](int x) { return x; };
        ISR(vector) { later(); }
        struct P {};
        bool operator==(P, P) { return true; }
        void later() {}""",
    "linkage": """
        extern "C" { void early() { a(); } }
        void setup() { a(); b(); c(); }
        extern "C" void a() {}
        extern "C"
        { static void b() {} }
        void c() {}""",
    "two heads": """
        void setup() { f(); g(); }
        #ifdef WIDE
        long f()
        #else
        int f()
        #endif
        { return 0; }
        #ifndef WIDE
        void g() {
        #else
        int g() {
        #endif
        }""",
    "one line": "void setup() { a(); } void a() { b(); } void b() {}",
}


def compiled(folder):
    (folder / "Arduino.h").touch()
    command = ["avr-g++", "-std=gnu++11", "-fsyntax-only", "-I", folder, "-x", "c++", "-"]
    done = subprocess.run(command, input=join_tabs(tabs_in(folder)), capture_output=True)
    return done.returncode, done.stderr.decode(errors="replace")


@pytest.mark.parametrize("name", SKETCHES)
def test_functions_may_be_used_before_their_definition(tmp_path, name):
    (tmp_path / "sketch.ino").write_text(SKETCHES[name])
    status, errors = compiled(tmp_path)
    assert status == 0, errors


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_errors_name_the_tab_and_its_line(tmp_path, newline):
    tabs = {
        "zoo.ino": b"\xef\xbb\xbfint shared;\nvoid setup() {\n  help();\n  first;\n} // \\",
        "a tab.ino": b"\xef\xbb\xbf// gr\xfc\xdfe\nvoid help() { shared = second; }",
        "._a tab.ino": b"\0\5\x16\7",
    }
    for name, text in tabs.items():
        (tmp_path / name).write_bytes(text.replace(b"\n", newline))
    errors = [line for line in compiled(tmp_path)[1].splitlines() if " error: " in line]
    places = [line.rsplit(":", 3)[0] for line in errors]
    assert places == [f"{tmp_path}/zoo.ino:4", f"{tmp_path}/a tab.ino:2"]


def test_a_string_keeps_its_bytes(tmp_path):
    (tmp_path / "a.ino").write_bytes(b'char a[] = "\xe4", b[] = "\xc3\xa4\x85";')
    assert b'"\xe4", b[] = "\xc3\xa4\x85"' in join_tabs(tabs_in(tmp_path))


def test_utf_16_is_named(tmp_path):
    (tmp_path / "a.ino").write_text("void setup() {}", "utf-16")
    with pytest.raises(UsageError, match="UTF-16"):
        join_tabs(tabs_in(tmp_path))
