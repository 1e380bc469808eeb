"""type_at_prompt.py HSARR TRACE LINE: uses `hsarr debug` as a person at a terminal does. LINE is in a long loop."""

import os
import pty
import select
import sys
import time

PROMPT = b"(hsarr) "


def expect(terminal: int, text: bytes) -> None:
    """Reads up to the text, and then up to the next prompt."""
    seen = b""
    while PROMPT not in seen.partition(text)[2]:
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"{text!r} never came, after {seen!r}")
        seen += os.read(terminal, 4096)
    time.sleep(0.2)  # The editor takes the terminal over just after it has shown the prompt.


def main() -> None:
    hsarr, trace, line = sys.argv[1:]
    child, terminal = pty.fork()
    if child == 0:
        os.execve(hsarr, [hsarr, "debug", trace], os.environ | {"TERM": "vt100"})
    expect(terminal, b"`help` lists")
    for keys, answer in [
        (b"rint 7\x01p\r", b"$1 = 7"),  # Ctrl-A goes to the start of the line.
        (b"\x1b[A0\r", b"$2 = 70"),  # The up arrow brings the last line back.
        (b"backt\t\r", b"#0  "),
        (b"stepi\r", b"=> 0x"),
        (b"\r", b"=> 0x"),
        (b"half a line\x03", b"\n"),
        (f"break {line} if rounds + threadIdx.x == 1\r".encode(), b"Breakpoint 1"),
    ]:
        os.write(terminal, keys)
        expect(terminal, answer)
    os.write(terminal, b"continue\r")
    time.sleep(1)
    for keys, answer in [(b"\x03", b"Interrupted"), (b"print $1 + 1\r", b"$3 = 8")]:
        os.write(terminal, keys)
        expect(terminal, answer)
    os.write(terminal, b"\x04")
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main()
