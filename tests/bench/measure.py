"""measure.py BUILD_FOLDER [PLOT.svg]: the measurements of scripts/bench. docs/performance.md gives the method."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LAUNCHES = 200_000
FEW_LAUNCHES = 30_000
MEBIBYTES = 256
PINNED_LAUNCHES = 10
ROUNDS = 15
SCALING_ROUNDS = 3


@dataclass
class Row:
    name: str
    value: float
    limit: float
    aim: float

    def shortfall(self) -> float:
        """The figure as a multiple of its limit, so that below 1 is good."""
        return self.limit / self.value if self.aim > self.limit else self.value / self.limit


class Bench:
    def __init__(self, build: Path, folder: Path) -> None:
        self.hsarr = str(build / "bin/hsarr")
        self.programs = build / "tests/bench"
        self.folder = folder

    def trace(self, mode: str, count: int) -> Path:
        return self.folder / f"{mode}-{count}.hsarr"

    def program(self, mode: str, count: int) -> list[str]:
        return ["--", str(self.programs / "recorder_bench"), mode, str(count)]

    def emulate(self, mode: str, count: int) -> list[str]:
        return [self.hsarr, "emulate", *self.program(mode, count)]

    def record(self, mode: str, count: int) -> list[str]:
        trace = str(self.trace(mode, count))
        return [self.hsarr, "record", "--device", "emulator", "-o", trace, *self.program(mode, count)]

    def command(self, name: str, mode: str, count: int) -> list[str]:
        if name == "record":
            return self.record(mode, count)
        trace = str(self.trace(mode, count))
        return [self.hsarr, name, trace, *{"diff": [trace], "replay": ["--device", "emulator"]}.get(name, [])]


def remove_output(command: list[str]) -> None:
    """Or the recorder would read the earlier trace, to see whether it must be kept."""
    if command[1] == "record":
        Path(command[command.index("-o") + 1]).unlink(missing_ok=True)


def start(command: list[str]) -> "subprocess.Popen[bytes]":
    remove_output(command)
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def require_success(process: "subprocess.Popen[bytes]") -> None:
    if process.wait() != 0:
        sys.exit(f"{process.args!r} exited with {process.returncode}")


def seconds(command: list[str]) -> float:
    remove_output(command)
    began = time.perf_counter()
    require_success(start(command))
    return time.perf_counter() - began


def time_ratio(over: list[str], under: list[str], rounds: int = ROUNDS) -> float:
    """The two take turns, so that a slow spell of the machine meets both; each counts with its best time."""
    times = [(seconds(over), seconds(under)) for _ in range(rounds)]
    best_over, best_under = min(pair[0] for pair in times), min(pair[1] for pair in times)
    print(f"{best_over:8.3f} s / {best_under:.3f} s  {over[1]} {' '.join(over[-2:])}", file=sys.stderr)
    return best_over / best_under


def own_peak_memory(command: list[str]) -> int:
    """The high-water marks of hsarr and of its replayer, added; a recorded program does not count."""
    process = start(command)
    peaks: dict[str, int] = {}
    while process.poll() is None:
        try:
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            for pid in [str(process.pid), *children]:
                found = re.search(r"Name:\s+hsarr.*VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.S)
                peaks[pid] = int(found[1]) if found else peaks.get(pid, 0)
        except OSError:
            continue  # It has just exited.
        time.sleep(0.005)
    require_success(process)
    return sum(peaks.values())


def recorder_rows(bench: Bench) -> list[Row]:
    launches, transfers = ("launches", LAUNCHES), ("transfers", MEBIBYTES)
    return [
        Row("Launches: recorded / not", time_ratio(bench.record(*launches), bench.emulate(*launches)), 1.25, 1.1),
        Row("Launches recorded: crowded / not",
            time_ratio(bench.record("crowded", LAUNCHES), bench.record(*launches)), 1.2, 1.0),
        Row("Transfers: recorded / not", time_ratio(bench.record(*transfers), bench.emulate(*transfers)), 1.2, 1.1),
        Row("Transfers: trace / data", bench.trace(*transfers).stat().st_size / (MEBIBYTES << 20), 1.02, 1.0),
        Row("Launches: trace bytes for each", bench.trace(*launches).stat().st_size / LAUNCHES, 48, 16),
        Row("Launches: replay / program",
            time_ratio(bench.command("replay", *launches), bench.emulate(*launches)), 1.5, 0.7),
    ]


def emulator_rows(figures: dict[str, dict[str, float]]) -> list[Row]:
    ten = [figure["slowdown"] for name, figure in figures.items() if name != "SGEMM"]
    return [
        Row("Emulator / native: mean of ten kernels", statistics.geometric_mean(ten), 4, 2),
        Row("Emulator / native: worst of ten kernels", max(ten), 8, 4),
        Row("Emulator / native: streaming", figures["streaming"]["slowdown"], 8, 3.5),
        Row("Emulator / native: SGEMM", figures["SGEMM"]["slowdown"], 20, 11),
        Row("Emulator / native: hashing", figures["hashing"]["slowdown"], 6, 3),
        Row("Emulator: speed-up on 2 threads", figures["hashing"]["two_thread_speedup"], 1.7, 1.95),
    ]


def scaling_rows(bench: Bench) -> list[Row]:
    rows = []
    for mode, count in ("launches", FEW_LAUNCHES), ("transfers", MEBIBYTES // 8):
        for name in "record", "replay", "info", "dump", "diff":
            ratio = time_ratio(bench.command(name, mode, 10 * count), bench.command(name, mode, count), SCALING_ROUNDS)
            rows.append(Row(f"Ten times the {mode}: time of {name}", ratio, 11, 10))
    for name in "record", "replay", "dump":
        large, small = (own_peak_memory(bench.command(name, "launches", n * FEW_LAUNCHES)) for n in (10, 1))
        rows.append(Row(f"Ten times the launches: memory of {name}", large / small, 1.3, 1.0))
    return rows


def hard_case(bench: Bench) -> str:
    few, more = (min(seconds(bench.record("into-pinned", n * PINNED_LAUNCHES)) for _ in range(2)) for n in (1, 2))
    return f"A launch that points into 2 GiB of pinned memory: {(more - few) / PINNED_LAUNCHES * 1000:.0f} ms recorded"


def print_rows(rows: list[Row]) -> None:
    print("| Measure | Figure | Limit | Aim |\n|---|---|---|---|")
    for row in rows:
        missed = " (missed)" if row.shortfall() > 1 else ""
        print(f"| {row.name} | {row.value:.3g}{missed} | {row.limit} | {row.aim} |")


def plot(rows: list[Row], path: str) -> None:
    data = "".join(f'"{row.name}" {row.value}\n' for row in rows)
    script = f"""
        $rows << END\n{data}END
        set terminal svg size 820,{60 + 22 * len(rows)} font "sans,12" background "white"
        set output "{path}"
        set logscale x 2; set yrange [{len(rows) - 0.4}:-0.6]; set border 3; set tics nomirror; set grid xtics
        plot $rows using 2:0:(1):2:($0-0.35):($0+0.35):ytic(1) \\
               with boxxyerror fillstyle solid linecolor rgb 0x4878a8 notitle
    """
    subprocess.run(["gnuplot"], input=script, text=True, check=True)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(dir=build) as folder:
        bench = Bench(build, Path(folder))
        emulator = json.loads(subprocess.check_output([bench.programs / "emulator_bench"]))
        rows = recorder_rows(bench) + scaling_rows(bench)
        print_rows(rows + emulator_rows(emulator))
        print("\n" + hard_case(bench))
    if len(sys.argv) > 2:
        plot(rows, sys.argv[2])


if __name__ == "__main__":
    main()
