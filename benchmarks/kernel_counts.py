"""Counts what the compiled GPU kernels do for one centre word. It needs no GPU.

The tests' executor runs the kernels' PTX on the CPU, for the first batch of a run on 20 Newsgroups.
The points are still random then, so most hinges are active. Instructions are PTX's, counted once
for a warp, and without moves. A transaction is a 32-byte sector of global memory that an
instruction touches, whether or not a cache holds it. Atomics are the numbers that are added to
memory. These are counts, and not a speed.
"""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

from tabulate import tabulate

import riemb
from riemb.engines import triton_engine

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import ptx
from mock_cuda import mock_cuda

CASES = {
    "jose": {"model": "jose"},
    "grassmann (1,3)": {"model": "grassmann", "sphere_epochs": 0},
    "grassmann (3,3)": {"model": "grassmann", "r1": 3, "sphere_epochs": 0},
}
COLUMNS = ["Model", "Kernel", "Instructions", "Shuffles", "Transactions", "Atomics"]


class FirstStepTaken(Exception):
    pass


def count(settings: dict, lists_opcodes: bool) -> list[list]:
    centres = 0

    def first_step(engine, batch, lr, _, train=triton_engine.TritonEngine.train) -> None:
        nonlocal centres
        if centres == 0:  # the next batch may be under way before the run ends
            centres = len(batch.tokens[:: engine.steps_for(len(batch.tokens))])
            with mock.patch.object(triton_engine, "decayed_lrs", return_value=[lr]):
                train(engine, batch, lr, lr)
        raise FirstStepTaken

    with (
        mock_cuda(),
        ptx.executing(splits_warps=False) as executor,
        mock.patch("riemb.engines.choice.compare_with_torch", return_value=None),
        mock.patch.object(triton_engine.TritonEngine, "train", first_step),
        suppress(FirstStepTaken),
    ):
        riemb.train(data="20news", device="cuda", engine="triton", progress=False, **settings)
    rows = []
    for kernel, counts in executor.counts.items():
        totals = counts.instructions, counts.by_opcode["shfl"], counts.transactions, counts.atomics
        rows.append([kernel, *(round(total / centres) for total in totals)])
        if lists_opcodes:
            commonest = counts.by_opcode.most_common(16)
            print(kernel, *(f"{opcode} {total / centres:.0f}" for opcode, total in commonest))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opcodes", action="store_true", help="also list the commonest ones")
    lists_opcodes = parser.parse_args().opcodes
    rows = [[name, *row] for name, case in CASES.items() for row in count(case, lists_opcodes)]
    print(tabulate(rows, COLUMNS, tablefmt="github"))


if __name__ == "__main__":
    main()
