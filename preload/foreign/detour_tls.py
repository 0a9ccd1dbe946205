"""Take jemalloc's thread-local state out of static TLS, in an x86-64 object file.

Usage: detour_tls.py INPUT.o OUTPUT.o DETOURS.S

Static TLS is scarce: under LD_AUDIT jemalloc's alone keeps a program from starting, and
it comes out of every thread's stack, used or not.  jemalloc finds the state by adding an
offset to the thread pointer, and gets that offset with one of two instructions:

    mov state@gottpoff(%rip), %reg
    add state@gottpoff(%rip), %reg

Each becomes a jump to a detour, which takes the offset from the shim's thread-local
jemalloc_state_offset instead and jumps back.  Any other use of TLS is refused.
"""

import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")  # offset, type, symbol, addend
SHT_PROGBITS, SHT_SYMTAB, SHT_RELA = 1, 2, 4
SHF_TLS = 0x400
STT_TLS = 6
GLOBAL_NOTYPE, STV_HIDDEN = 0x10, 2
R_X86_64_PC32, R_X86_64_GOTTPOFF = 2, 22
X86_64_MAGIC, EM_X86_64 = b"\x7fELF\x02\x01", b"\x3e\x00"

REGISTERS = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"]
REGISTERS += [f"r{number}" for number in range(8, 16)]
REX_W, REX_WR, MOV, ADD = 0x48, 0x4C, 0x8B, 0x03
NOP_THEN_JUMP = b"\x66\x90\xe9"  # as long as the opcode, so the displacement stays in place
STATE_BYTES = 8192  # as in jemalloc_shard.c


class UnsupportedError(Exception):
    """The object is not of the shape that this program knows how to rewrite."""


class Section(NamedTuple):
    """An ELF section header."""

    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class ObjectFile:
    """A relocatable ELF file, to which symbols can be added."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(X86_64_MAGIC) or data[18:20] != EM_X86_64:
            raise UnsupportedError("it is not an x86-64 object")
        self.data = bytearray(data)
        self.headers_offset, count = struct.unpack_from("<Q12xH", data, 0x28)
        self.sections = [
            Section(*SECTION.unpack_from(data, self.headers_offset + index * SECTION.size))
            for index in range(count)
        ]
        self.symbols_index = [section.kind for section in self.sections].index(SHT_SYMTAB)
        self.names_index = self.sections[self.symbols_index].link
        self.symbols = self.contents(self.sections[self.symbols_index])
        self.names = self.contents(self.sections[self.names_index])

    def contents(self, section: Section) -> bytearray:
        """Return a copy of the section's bytes."""
        return self.data[section.offset : section.offset + section.size]

    def add_symbol(self, name: str, section: int = 0, value: int = 0) -> int:
        """Add a hidden symbol, undefined if it has no section, and return its index."""
        self.symbols += SYMBOL.pack(len(self.names), GLOBAL_NOTYPE, STV_HIDDEN, section, value, 0)
        self.names += name.encode() + b"\0"
        return len(self.symbols) // SYMBOL.size - 1

    def tls_relocations(self) -> Iterator[tuple[int, int]]:
        """Yield, for each relocation against TLS, its place in the file and its target section."""
        for section in self.sections:
            if section.kind != SHT_RELA:
                continue
            for place in range(section.offset, section.offset + section.size, RELOCATION.size):
                symbol = RELOCATION.unpack_from(self.data, place)[2]
                home = SYMBOL.unpack_from(self.symbols, symbol * SYMBOL.size)[3]
                kind = SYMBOL.unpack_from(self.symbols, symbol * SYMBOL.size)[1] & 0xF
                in_tls = home < len(self.sections) and self.sections[home].flags & SHF_TLS
                if in_tls or kind == STT_TLS:
                    yield place, section.info

    def finish(self) -> bytes:
        """Return the file, with the grown tables moved to its end."""
        for index, table in (self.symbols_index, self.symbols), (self.names_index, self.names):
            self.data += bytes(-len(self.data) % 8)
            moved = self.sections[index]._replace(offset=len(self.data), size=len(table))
            SECTION.pack_into(self.data, self.headers_offset + index * SECTION.size, *moved)
            self.data += table
        return bytes(self.data)


def state_image(elf: ObjectFile) -> bytearray:
    """Return what a new thread's state holds, having checked that it is the only TLS."""
    homes = [index for index, section in enumerate(elf.sections) if section.flags & SHF_TLS]
    variables = [symbol for symbol in SYMBOL.iter_unpack(elf.symbols) if symbol[1] & 0xF == STT_TLS]
    if len(homes) != 1 or len(variables) != 1:
        raise UnsupportedError("it does not have exactly one thread-local variable")
    home = elf.sections[homes[0]]
    if home.kind != SHT_PROGBITS or home.size > STATE_BYTES or variables[0][4] != 0:
        raise UnsupportedError("its thread-local variable is not laid out as expected")
    if any(section.kind == SHT_RELA and section.info == homes[0] for section in elf.sections):
        raise UnsupportedError("its thread-local variable starts out with addresses in it")
    return elf.contents(home)


def replacement(instruction: bytes) -> list[str]:
    """Return code that does the work of this instruction, and changes nothing else."""
    prefix, opcode, operands = instruction
    if prefix not in (REX_W, REX_WR) or opcode not in (MOV, ADD):
        raise UnsupportedError(f"it reaches TLS by the instruction {instruction.hex()}")
    register = REGISTERS[(operands >> 3 & 7) + (8 if prefix == REX_WR else 0)]
    slot = "jemalloc_state_offset@gottpoff(%rip)"
    if opcode == MOV:
        return [f"mov {slot}, %{register}", f"mov %fs:(%{register}), %{register}"]
    spare = "rcx" if register == "rax" else "rax"
    return [
        "lea -128(%rsp), %rsp",  # step over the red zone
        f"push %{spare}",
        f"mov {slot}, %{spare}",
        f"add %fs:(%{spare}), %{register}",
        f"pop %{spare}",
        "lea 128(%rsp), %rsp",
    ]


def label(name: str) -> str:
    """Return the definition of a hidden symbol."""
    return f".globl {name}; .hidden {name}; {name}:"


def detour(elf: ObjectFile, place: int, section: int) -> list[str]:
    """Turn the instruction that has this relocation into a jump, and return where it leads."""
    offset, kind, _, addend = RELOCATION.unpack_from(elf.data, place)
    if (kind, addend) != (R_X86_64_GOTTPOFF, -4):
        raise UnsupportedError(f"it reaches TLS by a relocation of type {kind}")
    end = elf.sections[section].offset + offset
    opcode = slice(end - len(NOP_THEN_JUMP), end)
    code = replacement(bytes(elf.data[opcode]))

    away, back = f"detour_{section}_{offset:x}", f"resume_{section}_{offset:x}"
    elf.data[opcode] = NOP_THEN_JUMP
    RELOCATION.pack_into(elf.data, place, offset, R_X86_64_PC32, elf.add_symbol(away), addend)
    elf.add_symbol(back, section, offset - addend)
    return [label(away), *code, f"jmp {back}"]


def rewrite(data: bytes) -> tuple[bytes, str]:
    """Return the rewritten object, and the assembly that must be linked with it."""
    elf = ObjectFile(data)
    image = state_image(elf)
    lines = ["#include <cet.h>", ".text"]
    for place, section in list(elf.tls_relocations()):
        lines += detour(elf, place, section)
    lines += [".section .rodata", ".p2align 3", label("private_state_size"), f".quad {len(image)}"]
    lines += [label("private_state_image"), ".byte " + ",".join(map(str, image))]
    lines += ['.section .note.GNU-stack, "", @progbits', ""]
    return elf.finish(), "\n".join(lines)


def main() -> None:
    """Run on the command line's files."""
    source, output, detours = map(Path, sys.argv[1:])
    try:
        rewritten, assembly = rewrite(source.read_bytes())
    except UnsupportedError as reason:
        sys.exit(f"cannot move jemalloc's state out of TLS: {reason}")
    output.write_bytes(rewritten)
    detours.write_text(assembly, encoding="ascii")


if __name__ == "__main__":
    main()
