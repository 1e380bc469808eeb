"""measure_debugger.py BUILD_FOLDER: what a step back costs, beside a replay. docs/debugging.md gives the method."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure_checks import cost, in_testing, record_llama

STEPS = 40
ROUNDS_OF_LONG_DISPATCH = 1_500_000


class Session:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def seconds_for(self, command: str) -> float:
        assert self.process.stdin and self.process.stdout
        began = time.perf_counter()
        print(f"{command}\nprint 424242", file=self.process.stdin, flush=True)
        if not any(line.endswith(" = 424242\n") for line in self.process.stdout):
            sys.exit(f"the debugger ended at {command!r}")
        return time.perf_counter() - began


def measure(name: str, hsarr: list[str], trace: str, ways: dict[str, list[list[str]]]) -> None:
    """Each way is a list of groups of commands, of which the last is timed."""
    replay = min(cost([*hsarr, "replay", trace, "--device", "emulator"])[0] for _ in range(3))
    session = Session([*hsarr, "debug", trace])
    start = session.seconds_for("continue") / replay
    print(f"| {name} (replay: {replay:.1f} s) | Starting, and `continue` | {start:.1f} | |")
    for way, groups in ways.items():
        times = [[session.seconds_for(command) for command in group][-1] for group in groups]
        print(f"| | {way} | 1/{replay / statistics.median(times):.0f} | 1/{replay / max(times):.0f} |")
    session.process.communicate()


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    print("| Trace | What | Median, over the replay | Worst |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        hsarr = in_testing(build)
        last_dispatches = [[f"dispatch {number}", "reverse-stepi"] for number in range(344, 344 - STEPS, -1)]
        measure("llama.cpp", hsarr, record_llama(hsarr, folder),
                {"`reverse-stepi` from the end": [["reverse-stepi"]] * STEPS,
                 "The same, into each earlier dispatch": last_dispatches})

        hsarr, trace = [str(build / "bin/hsarr")], f"{folder}/long.hsarr"
        cost([*hsarr, "record", "--device", "emulator", "-o", trace, "--",
              str(build / "tests/e2e/debugging/hip5/chains"), "long_dispatch", str(ROUNDS_OF_LONG_DISPATCH)])
        measure("One long dispatch", hsarr, trace,
                {"`reverse-step` from the end": [["reverse-step"]] * STEPS,
                 "The same, all through it": [["watch data[0]", "reverse-continue", "delete", "reverse-step"]] * 15,
                 "Into another workgroup's last turn": [
                     ["watch data[0]", "reverse-continue", "delete", f"workgroup {3 * number}", "reverse-stepi"]
                     for number in range(1, 16)]})


if __name__ == "__main__":
    main()
