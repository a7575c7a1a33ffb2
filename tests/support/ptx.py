"""Finds the branches in PTX at which the threads of a warp could part, around a collective step.

A register may differ between threads if it comes from the thread's number or from an atomic,
however indirectly. A shuffle does not make it equal: its result agrees only if the rounding does.
`redux` and `vote` give every thread one value.
"""

import re

_REGISTER = r"%[a-z]+\d+|%tid\.x|%laneid"
_INSTRUCTION = re.compile(r"(?:@!?(%p\d+)\s+)?([a-z][\w.:]*)\s*(.*)")
_COLLECTIVE = ("bar", "shfl", "redux", "vote")


def _parse(ptx):
    """Each instruction's guard, name and operands; and the place of each label."""
    instructions, labels = [], {}
    for line in ptx.partition(".entry")[2].partition(".section")[0].splitlines():
        line = line.partition("//")[0].strip()
        if line.endswith(":"):
            labels[line[:-1]] = len(instructions)
        for part in line.split(";")[:-1]:
            if match := _INSTRUCTION.fullmatch(part.strip("{} \t")):
                instructions.append(match.groups())
    return instructions, labels


def _differing(instructions):
    flows = []
    for guard, name, operands in instructions:
        if not name.startswith(("st.", "red.", "bra", "bar", "ret", "redux", "vote")):
            written, read = re.match(r"(\{.*?\}|[^,]*)(.*)", operands).groups()
            sources = {guard, *re.findall(_REGISTER, read), name.partition(".")[0]}
            flows.append((sources, re.findall(_REGISTER, written)))
    found, size = {"%tid.x", "%laneid", "atom"}, 0
    while len(found) > size:
        size = len(found)
        for sources, targets in flows:
            if sources & found:
                found.update(targets)
    return found


def branches(ptx):
    """How many conditional branches hold a barrier or a shuffle, and how many of those may part."""
    instructions, labels = _parse(ptx)
    differing, verdicts = _differing(instructions), []
    for at, (guard, name, target) in enumerate(instructions):
        if guard and name.startswith("bra"):
            first, last = sorted((at, labels[target]))
            if any(other.startswith(_COLLECTIVE) for _, other, _ in instructions[first:last]):
                verdicts.append(guard in differing)
    return len(verdicts), sum(verdicts)
