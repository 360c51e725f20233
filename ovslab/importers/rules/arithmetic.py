"""Works out a shell's `$((…))` exactly as the shell does, or refuses to."""

import ast
import functools
import operator
import re
from collections.abc import Callable

# Python reads more kinds of number than a shell, and other words as constants.
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,18}|0[xX][\da-fA-F]{1,16})")
_LARGEST = 2**63 - 1


def _quotient(dividend: int, divisor: int) -> int:
    """A shell rounds towards zero, and Python down."""
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def _bits(count: int) -> int:
    if not 0 <= count < 64:
        raise ValueError(count)
    return count


# These bind as tightly in Python as in a shell.
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _quotient,
    ast.Mod: lambda a, b: a - b * _quotient(a, b),
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: lambda a, b: a << _bits(b),
    ast.RShift: lambda a, b: a >> _bits(b),
}


def value_of(text: str, variable: Callable[[str], str]) -> int:
    """Raises ValueError for all that it does not know, and for what would overflow."""

    def value(node: ast.expr) -> int:
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            result = _OPERATORS[type(node.op)](value(node.left), value(node.right))
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            result = -value(node.operand)
        else:
            word = text[node.col_offset : node.end_col_offset]
            word = variable(word) if isinstance(node, ast.Name) else word
            if not _NUMBER.fullmatch(word):
                raise ValueError(word)
            result = int(word, 0)
        if abs(result) > _LARGEST:
            raise ValueError(result)
        return result

    text = text.strip()
    try:
        if re.search(r"--\s*[A-Za-z_]|#", text):  # A decrement, or a base. Python reads others.
            raise ValueError(text)
        return value(_parsed(text))
    except (SyntaxError, ArithmeticError, RecursionError, MemoryError):
        raise ValueError(text) from None


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body
