"""measure_shapes.py BUILD_FOLDER: the measurements of scripts/bench --shapes. docs/performance.md gives the method."""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import FEW_LAUNCHES, LAUNCHES, Bench, Row, own_peak_memory, print_rows, start, time_ratio

ROUNDS = 3
LONG_SECONDS = 5
DIVERGED, FAULT, ABORTED = 1, 3, 134


@dataclass
class Cost:
    seconds: float  # Of the processor.
    peak_kib: int
    bytes_written: int


def cost_of(command: list[str], status: int = 0) -> Cost:
    """The best of a few runs, or of one if that is long."""
    costs: list[Cost] = []
    while len(costs) < ROUNDS and sum(cost.seconds for cost in costs) < LONG_SECONDS:
        process = start(command)
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            sys.exit(f"{command!r} exited with {process.returncode}")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, usage.ru_oublock * 512))
    return min(costs, key=lambda cost: cost.seconds)


class Shapes:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.trace = str(bench.folder / "shape.hsarr")
        self.output = str(bench.folder / "output.hsarr")

    def program(self, shape: str) -> list[str]:
        return ["--", str(self.bench.programs / "shapes"), *shape.split()]

    def emulation(self, shape: str) -> list[str]:
        return [self.bench.hsarr, "emulate", *self.program(shape)]

    def recording(self, shape: str, *flags: str) -> list[str]:
        return [self.bench.hsarr, "record", "--device", "emulator", "-o", self.trace, *flags, *self.program(shape)]

    def bare(self, shape: str) -> Cost:
        return cost_of(self.emulation(shape))

    def record(self, shape: str, *flags: str, status: int = 0) -> Cost:
        return cost_of(self.recording(shape, *flags), status)

    def seconds(self, name: str, *flags: str, status: int = 0) -> float:
        return cost_of([self.bench.hsarr, name, self.trace, "--device", "emulator", *flags], status).seconds


def recording_rows(shapes: Shapes) -> list[Row]:
    rows = []
    for shape, limit, aim in (("table 256 1000", 1.5, 1.1), ("table 256 1000 random", 1.5, 1.1),
                              ("pool 1024 200", 2.5, 1.2), ("pool 1024 200 random", 2.5, 1.2),
                              ("pins 2000 20000", 2.5, 1.3)):
        recorded, bare = shapes.record(shape), shapes.bare(shape)
        rows.append(Row(f"`{shape}`: recorded / not", recorded.seconds / bare.seconds, limit, aim))
        if shape.startswith("pool"):
            rows.append(Row(f"`{shape}`: memory, recorded / not", recorded.peak_kib / bare.peak_kib, 1.2, 1.0))
    shape = "read_backs 20000"
    ratio = time_ratio(shapes.recording(shape), shapes.emulation(shape))
    rows.append(Row(f"`{shape}`: recorded / not, in wall time", ratio, 1.5, 1.1))
    one_read = (shapes.bare("arena_reads 640 45").seconds - shapes.bare("arena_reads 640 5").seconds) / 40
    for ending in "", " random":
        few, many = (shapes.record(f"arena 640 {launches}{ending}", "--checkpoints").seconds for launches in (5, 45))
        name = f"`arena 640 45{ending}` with `--checkpoints`"
        rows.append(Row(f"{name}: a launch / a read of the arena", (many - few) / 40 / one_read, 1.5, 0.1))
        rows.append(Row(f"{name}: replay / recording", shapes.seconds("replay") / many, 1, 0.5))
    written = shapes.record("train 512 40", "--window", "64M").bytes_written
    rows.append(Row("`train 512 40` with `--window 64M`: bytes written / data", written / (832 << 20), 1.5, 1.1))
    return rows


def reduction_rows(shapes: Shapes) -> list[Row]:
    rows = []
    for shape, limit, aim in (("slow_crash 200 500000", 0.2, 0.02), ("slow_chain 100 2000", 60, 10),
                              ("slow_start 100 20000000", 20, 5)):
        shapes.record(shape, status=ABORTED)
        ratio = shapes.seconds("minimize", "-o", shapes.output) / shapes.seconds("replay", status=FAULT)
        rows.append(Row(f"`{shape}`: minimize / replay", ratio, limit, aim))
    shapes.record("arena 64 100")
    changed = str(shapes.bench.programs / "changed_shapes.bundle")
    ratio = shapes.seconds("replay", "--code-object", changed, status=DIVERGED) / shapes.seconds("replay")
    rows.append(Row("`arena 64 100`: locating a divergence / replay", ratio, 20, 5))
    cost_of(shapes.bench.record("launches", LAUNCHES))
    shapes.bench.trace("launches", LAUNCHES).replace(shapes.trace)
    ratio = shapes.seconds("trim", "-o", shapes.output, "--dispatches", str(LAUNCHES - 10)) / shapes.seconds("replay")
    rows.append(Row("Launches: trim of a late one / replay", ratio, 2, 1))
    return rows


def memory_rows(shapes: Shapes) -> list[Row]:
    bench, peaks = shapes.bench, []
    for count in FEW_LAUNCHES, 10 * FEW_LAUNCHES:
        cost_of(bench.record("launches", count))
        replay = bench.command("replay", "launches", count)
        trim = [bench.hsarr, "trim", *replay[2:], "-o", shapes.output, "--dispatches", str(count - 10)]
        commands = {"diff": bench.command("diff", "launches", count), "trim": trim,
                    "`--check races`": [*replay, "--check", "races"]}
        peaks.append({name: own_peak_memory(command) for name, command in commands.items()})
    small, large = peaks
    return [Row(f"Ten times the launches: memory of {name}", large[name] / small[name], 2, 1) for name in small]


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(dir=build) as folder:
        shapes = Shapes(Bench(build, Path(folder)))
        print_rows(recording_rows(shapes) + reduction_rows(shapes) + memory_rows(shapes))


if __name__ == "__main__":
    main()
