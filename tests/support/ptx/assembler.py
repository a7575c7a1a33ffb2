"""Turns the text of a PTX kernel into the table of instructions that the machine runs."""

import re
from typing import NamedTuple

from ptx.machine import LANES, SPECIAL_REGISTERS, Instruction, Kind, find_operation

_STATEMENT = re.compile(r"(?:@(?P<negated>!?)(?P<guard>%\w+)\s+)?(?P<name>\S+)\s*(?P<rest>.*)")
_ADDRESS = re.compile(r"\[\s*([%\w]+)\s*(?:\+\s*(-?\d+))?\s*\]")
_CONSTANT = re.compile(r"(?<![%\w.])(?:0f[0-9A-F]{8}|-?0x[0-9a-fA-F]+|-?\d+)U?\b|global_smem")
_MATRIX_LOAD = re.compile(
    r"ldmatrix\.sync\.aligned\.m8n8\.x\d\.shared\.b16 \{(?P<targets>.*)\}, (?P<address>\[.*\])"
)
# These choose the default rounding, an approximation or a scope, which the machine does not model.
_IGNORED = {"rn", "approx", "full", "ftz", "lo", "uni", "sync", "gpu", "relaxed"}
_CONTROL = {"bra": Kind.BRANCH, "ret": Kind.RETURN, "bar": Kind.BARRIER}
_DISCARDED = "_"
_ACCESSES = {"ld", "st", "red", "atom"}
_COLLECTIVES = {"shfl", "redux"}


class UnknownInstructionError(Exception):
    pass


class Program(NamedTuple):
    statements: list[str]  # the text of each instruction
    names: list[str]  # such as "add.rn.f32"
    code: object  # an array of `Instruction`
    parameters: int
    constants: list[int]  # the values of the registers that follow the parameters
    registers: int
    warps: int


def assemble(ptx):
    header, _, body = re.sub(r"//.*", "", ptx).partition(".entry")[2].partition("{")
    statements, labels = _statements(body)
    parameters = re.findall(r"\w+_param_\d+", header)
    constants = sorted({word for text in statements for word in _CONSTANT.findall(text)})
    variables = sorted({word for text in statements for word in re.findall(r"%[a-z]+\d+", text)})
    # Parameters and constants get registers too, so that every operand is a register.
    operands = [*SPECIAL_REGISTERS, *parameters, *constants, *variables, _DISCARDED]
    registers = {operand: number for number, operand in enumerate(operands)}
    instructions = []
    for statement in statements:
        try:
            instructions.append(_instruction(statement, registers, labels))
        except KeyError:
            raise UnknownInstructionError(f"the executor does not know: {statement}") from None
    return Program(
        statements=statements,
        names=[_STATEMENT.fullmatch(statement)["name"] for statement in statements],
        code=(Instruction * len(instructions))(*instructions),
        parameters=len(parameters),
        constants=list(map(_value, constants)),
        registers=len(registers),
        warps=int(re.search(r"\.reqntid (\d+)", header)[1]) // LANES,
    )


def _statements(body):
    """The instructions, and the number of the one that follows each label."""
    statements, labels = [], {}
    for line in map(str.strip, body.splitlines()):
        if line.startswith((".file", ".section")):  # what follows is for debuggers
            break
        if line.endswith(":"):
            labels[line[:-1]] = len(statements)
        elif line not in ("{", "}") and not line.startswith("."):
            for part in filter(str.strip, line.split(";")):
                statements += _expanded(" ".join(part.split()))
    return statements, labels


def _expanded(statement):
    """`ldmatrix` as plain instructions. Lane 8i + r gives the address of row r of matrix i.

    A lane gets four bytes of each matrix: word number lane % 4 of row number lane // 4.
    """
    if not (load := _MATRIX_LOAD.fullmatch(statement)):
        return [statement]
    base, offset = _ADDRESS.fullmatch(load["address"]).groups()
    targets = re.findall(r"%\w+", load["targets"])
    addresses = ["and.b32 %row0, %tid.x, 31", "shr.u32 %row0, %row0, 2"]
    addresses += ["and.b32 %word0, %tid.x, 3", "shl.b32 %word0, %word0, 2"]
    loads = []
    for matrix, target in enumerate(targets):
        addresses.append(f"add.s32 %lane0, %row0, {8 * matrix}")
        addresses.append(f"shfl.sync.idx.b32 %place{matrix}, {base}, %lane0, 31, -1")
        addresses.append(f"add.s32 %place{matrix}, %place{matrix}, %word0")
        loads.append(f"ld.shared.b32 {target}, [%place{matrix}+{offset or 0}]")
    return addresses + loads


def _value(constant):
    if constant == "global_smem":  # shared memory starts at address 0
        return 0
    if constant.startswith("0f"):  # the bits of a float
        return int(constant[2:], 16)
    return int(constant.removesuffix("U"), 0) % 2**64


def _instruction(statement, registers, labels):
    """Raises a KeyError if its name or one of its operands is unknown."""
    parts = _STATEMENT.fullmatch(statement)
    opcode, *modifiers = parts["name"].replace("::cta", "").split(".")
    # Plain bits behave as an unsigned integer does.
    modifiers = [re.sub(r"^b(?=\d)", "u", word) for word in modifiers if word not in _IGNORED]
    instruction = Instruction(
        guard=registers[parts["guard"]] if parts["guard"] else -1,
        guard_is_negated=bool(parts["negated"]),
    )
    operands = parts["rest"]
    if opcode in _CONTROL and not modifiers:
        instruction.kind = _CONTROL[opcode]
        if opcode == "bra":
            instruction.target = labels[operands]
        return instruction
    if opcode == "bar" and modifiers == ["warp"]:
        instruction.kind, operands = Kind.COLLECTIVE, ""
    elif opcode == "ld" and modifiers[0] == "param":
        opcode, modifiers = "mov", modifiers[1:]
    elif opcode in _ACCESSES:
        modifiers = _describe_access(instruction, modifiers, _ADDRESS.search(operands), registers)
        operands = _ADDRESS.sub("", operands)
    elif "{" in operands:  # such a move joins two halves of a register, or parts them
        opcode += "_unpack" if operands.startswith("{") else "_pack"
        if operands.count(",") != 2:
            raise KeyError(operands)
    elif opcode in _COLLECTIVES:
        instruction.kind = Kind.COLLECTIVE
    for place, operand in enumerate(re.findall(r"[^\s,{}\[\]]+", operands)):
        instruction.operands[place] = registers[operand]
    instruction.operation = find_operation("_".join([opcode, *modifiers]))
    if instruction.operation is None:
        raise KeyError(opcode)
    return instruction


def _describe_access(instruction, modifiers, address, registers):
    """Fill in what a memory access moves and where, and give the modifiers that are left."""
    space, *rest, value_type = modifiers
    instruction.kind = Kind.MEMORY
    instruction.is_shared = {"global": False, "shared": True}[space]
    instruction.address = registers[address[1]]
    instruction.offset = int(address[2] or 0)
    instruction.bytes = int(value_type[1:]) // 8
    instruction.values = int(rest.pop()[1:]) if rest and rest[-1] in ("v2", "v4") else 1
    return [*rest, value_type]
