"""generate.py OUTPUT SEED COUNT: writes random programs, in which lanes part ways in branches, loops and calls."""

import random
import sys
from collections.abc import Callable
from pathlib import Path

VARIABLES = {"p": "u8", "q": "i16", "r": "u16", "s": "u32", "t": "i32", "u": "u64"}

# None of these has undefined behaviour. W is an unsigned type of 32 or 64 bits, and each @ an expression.
# Clang 19 divides sign-extended values wrongly as unsigned ones, so the operands of a division lose their top bit.
EXPRESSIONS = [
    "(W(@) + W(@))", "(W(@) - W(@))", "(W(@) * W(@))", "(@ & @)", "(@ | @)", "(@ ^ @)", "~W(@)",
    "(W(@) << (@ & 31))", "(@ >> (@ & 31))", "(u32(@) / 2 / (u32(@) / 2 | 1))", "(i16(@) % (u8(@) + 1))",
    "(i32(@) < i32(@) ? W(@) : W(@))", "W(u16(@) >= u16(@))", "i8(@)", "u8(@ >> 8)", "i16(@ >> 16)", "table[@ & 7]",
    "i32(f32(i16(@)) * 0.37F + f32(u8(@)))", "i64(f64(i32(@)) * f64(i16(@)) * 0.1)", "__builtin_popcount(@)",
]
# Each # is a block, each $ a variable and each ? a condition.
SIMPLE_STATEMENTS = ["$ = @;", "$ ^= @;", "table[@ & 7] = @;", "$ = called(@, table);"]
COMPOUND_STATEMENTS = [
    "if (?) #", "if (? && ?) # else #",
    "for (u32 left = @ & 3; left != 0; --left) { # if (?) break; if (?) continue; $ ^= left; }",
    "switch (@ & 7) { case 0: # break; case 2: case 5: # break; default: $ = @; }",
]

PRELUDE = """#include "tests/differential/program.h"
namespace hsarr::differential {
[[gnu::noinline]] static u32 called(u32 x, u32* table) {
  return x % 4 == 0 ? table[x / 4 % 8] += x : x + 1;
}
"""


def expression(depth: int) -> str:
    if depth == 0 or random.random() < 0.2:
        constant = f"{random.getrandbits(random.choice([3, 6, 16, 32]))}U"
        return random.choice([*VARIABLES, constant])
    pattern = random.choice(EXPRESSIONS).replace("W", random.choice(["u32", "u32", "u64"]))
    return "".join(expression(depth - 1) if letter == "@" else letter for letter in pattern)


def statement(depth: int) -> str:
    parts: dict[str, Callable[[], str]] = {
        "@": lambda: expression(2),
        "$": lambda: random.choice(list(VARIABLES)),
        "?": lambda: f"({expression(1)} & 0x30) != 0",
        "#": lambda: f"{{ {statement(depth - 1)} {statement(depth - 1)} }}",
    }
    pattern = random.choice(COMPOUND_STATEMENTS if depth > 0 and random.random() < 0.6 else SIMPLE_STATEMENTS)
    return "".join(parts[letter]() if letter in parts else letter for letter in pattern)


def program(number: int) -> str:
    lines = [f"static void program_{number}(u64 a, u64 b, u64 c, Results& results) {{"]
    lines += [f"{kind} {name} = {'abc'[i % 3]} >> {5 - i};" for i, (name, kind) in enumerate(VARIABLES.items())]
    lines += ["u32 table[8] = {1, s, 3, r, 5, 6, p, 8};"]
    lines += [statement(2) for _ in range(5)]
    lines += [f"RESULT({value});" for value in [*VARIABLES, "table[a & 7]", "table[b & 7]"]]
    kind = "UNIFORM_PROGRAM" if number % 3 == 2 else "PROGRAM"
    return "\n".join([*lines, "}", f"{kind}(generated_{number}, u64, program_{number})", ""])


if __name__ == "__main__":
    random.seed(int(sys.argv[2]))
    Path(sys.argv[1]).write_text(PRELUDE + "".join(map(program, range(int(sys.argv[3])))) + "}\n")
