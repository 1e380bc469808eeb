"""measure_emulator.py BUILD_FOLDER: the emulator beside other ways to run GPU code on a CPU.

docs/performance.md gives the method.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure_checks import in_testing

ROUNDS = 3
GENERATION = "llama-completion -p a_prompt -n 64 --temp 0 --ignore-eos -no-cnv -t 1 -c 256".split()


def print_kernels(programs: Path) -> None:
    emulator = json.loads(subprocess.check_output([programs / "emulator_bench"]))
    pocl = json.loads(subprocess.check_output([programs / "opencl_bench", "tests/bench/emulator_kernels.cl"],
                                              env={**os.environ, "POCL_CPU_MAX_CU_COUNT": "1"}))
    del emulator["SGEMM"]  # The same kernel as GEMM, against other host code.
    print("| Kernel | Emulator / native | Emulator / PoCL |\n|---|---|---|")
    over_pocl = {name: figures["seconds"] / pocl[name] for name, figures in emulator.items() if name in pocl}
    for name, figures in emulator.items():
        print(f"| {name} | {figures['slowdown']:.1f} | {format(over_pocl[name], '.1f') if name in pocl else ''} |")
    means = (statistics.geometric_mean(figures["slowdown"] for figures in emulator.values()),
             statistics.geometric_mean(over_pocl.values()))
    print(f"| Geometric mean | {means[0]:.1f} | {means[1]:.1f} |")


def milliseconds_per_token(command: list[str]) -> float:
    log = subprocess.run(command, capture_output=True, check=True).stderr.decode(errors="replace")
    return float(re.findall(r"runs\s+\(\s*([\d.]+) ms per token", log)[-1])


def print_llama(build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tests/packaged/random_llama.py", f"{folder}/model"], check=True)
        command = [*in_testing(build), "emulate", "--threads", "1", "--", *GENERATION, "-m", f"{folder}/model"]
        gpu, cpu = (min(milliseconds_per_token([*command, *flags]) for _ in range(ROUNDS))
                    for flags in (["-ngl", "99"], ["-ngl", "0", "--device", "none"]))
    print(f"\nA token of llama.cpp: emulator / its CPU backend {gpu / cpu:.0f} ({gpu} ms / {cpu} ms)")


if __name__ == "__main__":
    print_kernels(Path(sys.argv[1]).resolve() / "tests/bench")
    print_llama(Path(sys.argv[1]).resolve())
