"""measure_checks.py BUILD_FOLDER: what each --check costs on llama.cpp. docs/checks.md gives the method."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKS = "bounds", "uninit", "races", "barriers", "waits", "nan", "inf", "all"
ROUNDS = 3
COMPLETION = ("llama-completion -ngl 99 -p a_prompt_of_some_thirty_tokens -n 8 --temp 0 --ignore-eos -no-cnv "
              "--no-warmup -t 1 -c 256").split()


def cost(command: list[str]) -> tuple[float, int]:
    """Wall time, and the peak memory of the largest process."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command!r} ended with status {status}")
    return time.perf_counter() - began, usage.ru_maxrss


def in_testing(build: Path) -> list[str]:
    return ["scripts/in-debian", "testing", str(build / "bin/hsarr")]


def record_llama(hsarr: list[str], folder: str) -> str:
    model, trace = f"{folder}/model", f"{folder}/llama.hsarr"
    subprocess.run(["tests/packaged/random_llama.py", model], check=True)
    cost([*hsarr, "record", "--device", "emulator", "-o", trace, "--", *COMPLETION, "-m", model])
    return trace


def main() -> None:
    hsarr = in_testing(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        trace = record_llama(hsarr, folder)
        replay = [*hsarr, "replay", trace, "--device", "emulator"]
        print("| `--check` | Time | Memory |\n|---|---|---|")
        for check in CHECKS:
            turns = [(cost([*replay, "--check", check]), cost(replay)) for _ in range(ROUNDS)]
            checked, plain = min(turn[0] for turn in turns), min(turn[1] for turn in turns)
            print(f"| `{check}` | {checked[0] / plain[0]:.1f} | {checked[1] / plain[1]:.2f} |")


if __name__ == "__main__":
    main()
