"""A model's statements as LaTeX. SymPy sets the arithmetic, and simplifies nothing."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import sympy
from sympy.printing.latex import LatexPrinter, greek_letters_set, tex_greek_dictionary

from slicpy.arrays.nodes import topological
from slicpy.errors import printable
from slicpy.model.expr import CONSTANT, OPAQUE, REFERENCE, STEP, Expr
from slicpy.model.program import Program, Statement
from slicpy.text import spelling

MOST_ROWS, MOST_TERMS, MOST_ELEMENTS = 100, 120, 6
DOTS = r"\dots"

_ESCAPES = {letter: f"\\{letter}" for letter in "$%&#_{}"} | {
    "\\": r"\backslash ",
    "^": r"\hat{}",
    "~": r"{\sim}",
    "<": r"{\lt}",
    ">": r"{\gt}",
    "`": "'",
}
_INFIX = {
    "less": r"\lt",
    "less_equal": r"\le",
    "greater": r"\gt",
    "greater_equal": r"\ge",
    "equal": "=",
    "not_equal": r"\ne",
    "logical_and": r"\land",
    "logical_or": r"\lor",
}


def _negative(x: sympy.Expr) -> sympy.Expr:
    is_signed = _latex(x).startswith("-")
    return _joined(sympy.Mul, sympy.S.NegativeOne, _bracketed(x) if is_signed or x.is_Add else x)


def _joined(kind: Any, left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
    operands = [part for x in (left, right) for part in (x.args if type(x) is kind else [x])]
    return kind(*operands, evaluate=False)


_ARITHMETIC: dict[str, Any] = {
    "add": lambda a, b: _joined(sympy.Add, a, b),
    "subtract": lambda a, b: _joined(sympy.Add, a, _negative(b)),
    "multiply": lambda a, b: _joined(sympy.Mul, _factor(a), _factor(b, follows=True)),
    "power": lambda a, b: sympy.Pow(_bracketed(a), _atom(_latex(b)), evaluate=False),
    "divide": lambda a, b: _atom(rf"\frac{{{_latex(a)}}}{{{_latex(b)}}}"),
    "negative": _negative,
    "sqrt": lambda x: sympy.sqrt(_atom(_latex(x))),
    "abs": lambda x: sympy.Abs(x, evaluate=False),
    "floor": lambda x: sympy.floor(x, evaluate=False),
    "ceil": lambda x: sympy.ceiling(x, evaluate=False),
}


class _Printer(LatexPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return symbol.name


def _latex(x: sympy.Expr) -> str:
    return _Printer({"order": "none", "mul_symbol": r" \, ", "parenthesize_super": False}).doprint(
        x
    )


def _atom(latex: str) -> sympy.Expr:
    """What is typeset already."""
    return sympy.Symbol(latex)


def _bracketed(x: sympy.Expr) -> sympy.Expr:
    is_plain = x.is_Symbol and not any(sign in x.name for sign in (r"\frac", r"\cdot", "^"))
    return x if is_plain else _atom(rf"\left({_latex(x)}\right)")


def text(words: str) -> str:
    """Any text, with no meaning to LaTeX or to the page around it."""
    return "".join(
        "".join(map(_ESCAPES.__getitem__, run)) if is_special else rf"\text{{{''.join(run)}}}"
        for is_special, run in itertools.groupby(printable(words), _ESCAPES.__contains__)
    )


def symbol(name: str) -> str:
    """`sigma_y` is a sigma with a subscript, and `log_radon` is a word."""

    def letter(word: str) -> str | None:
        if word.lower() in greek_letters_set and word[1:].islower():
            return tex_greek_dictionary.get(word, f"\\{word}")
        return word if len(word) == 1 and word.isalpha() else None

    stem = name.partition("_")[0].rstrip("0123456789")
    head, rest = letter(stem), name[len(stem) :].removeprefix("_")
    if head is None or (name != stem and not rest):
        return text(name)
    return f"{{{head}_{{{letter(rest) or text(rest)}}}}}" if rest else f"{{{head}}}"


def equations(program: Program) -> str:
    names = {spelling.identity(f): name for name, f in spelling.user_functions(program).items()}
    statements = [s for s in program.statements.values() if not s.is_input]
    rows = [row for s in statements[:MOST_ROWS] for row in _rows(s, program, names)]
    if rest := len(statements[MOST_ROWS:]):
        rows.append(rf"&\text{{and {rest} more statements}}")
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"


def _rows(statement: Statement, program: Program, names: dict[Any, str]) -> list[str]:
    left = symbol(statement.variable)
    if statement.name in program.intervened:
        return [rf"{left} &\leftarrow {_array(program.values[statement.name].decoded())}"]
    rows = []
    if statement.value is not None and statement.name != statement.variable:
        left = _latex(_converted(statement.value, names))
    elif statement.value is not None:
        rows.append(f"{left} &= {_latex(_converted(statement.value, names))}")
    if statement.distribution is not None:
        rows.append(rf"{left} &\sim {_latex(_converted(statement.distribution, names))}")
    return rows


def _converted(root: Expr, names: dict[Any, str]) -> sympy.Expr:
    """A part with too many terms to read becomes dots."""
    done: dict[Expr, sympy.Expr] = {}
    terms: dict[Expr, int] = {}
    for node in topological([root], lambda n: n.op is STEP):
        if node.op is STEP:
            done[node], terms[node] = _atom(text("step")), 1
            continue
        for child in node.inputs:
            if terms[child] > MOST_TERMS:
                done[child], terms[child] = _atom(DOTS), 1
        terms[node] = 1 + sum(terms[child] for child in node.inputs)
        done[node] = _node(node, [done[child] for child in node.inputs], names)
    return done[root]


def _node(node: Expr, inputs: list[sympy.Expr], names: dict[Any, str]) -> sympy.Expr:
    if node.op is REFERENCE:
        return _atom(symbol(node.attrs[0]))
    if node.op is CONSTANT:
        return _atom(_array(node.attrs[0]))
    name, (args, kwargs) = node.op.name, node.arguments(inputs)
    if (function := spelling.user_function(node)) is not None:
        name, args = names[spelling.identity(function)], args[node.op is OPAQUE :]
    elif not kwargs and (special := _operation(name, args)) is not None:
        return special
    parts = [_latex(_value(arg)) for arg in args]
    parts += [f"{text(key)}={_latex(_value(value))}" for key, value in kwargs.items()]
    return _atom(rf"{text(name)}\left({', '.join(parts)}\right)")


def _operation(name: str, args: tuple[Any, ...]) -> sympy.Expr | None:
    values = [_value(arg) for arg in args]
    if name in _ARITHMETIC and len(values) == _ARITHMETIC[name].__code__.co_argcount:
        return _ARITHMETIC[name](*values)
    if name == "array" and len(values) == 1:
        return values[0]
    if len(values) != 2:
        return None
    if name == "getitem":
        key = args[1] if isinstance(args[1], tuple) else args[1:]
        indices = ", ".join(_latex(_value(item)) for item in key)
        return _atom(rf"{_latex(_bracketed(values[0]))}\left[{indices}\right]")
    if name == "matmul":
        return _atom(r" \cdot ".join(_latex(_bracketed(x)) for x in values))
    if name in _INFIX:
        return _atom(rf"\left({_latex(values[0])} {_INFIX[name]} {_latex(values[1])}\right)")
    return None


def _factor(x: sympy.Expr, follows: bool = False) -> sympy.Expr:
    """Bracket a matrix product, and a sign or a number that would run into what is before it."""
    latex = _latex(x)
    runs_on = follows and (latex[0] == "-" or latex[0].isdigit())
    is_ambiguous = runs_on or (x.is_Symbol and r" \cdot " in latex)
    return _atom(rf"\left({latex}\right)") if is_ambiguous else x


def _value(value: Any) -> sympy.Expr:
    if isinstance(value, sympy.Expr):
        return value
    if isinstance(value, list | tuple):
        items = ", ".join(_latex(_value(item)) for item in value)
        return _atom(
            rf"\left[{items}\right]" if isinstance(value, list) else rf"\left({items}\right)"
        )
    if isinstance(value, slice):
        bounds = (value.start, value.stop, value.step)[: 2 if value.step is None else 3]
        return _atom("{:}".join("" if b is None else _latex(_value(b)) for b in bounds))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _negative(_value(-value)) if value < 0 else _atom(_number(value))
    is_plain = not spelling.is_foreign(value)
    return _atom(text(spelling.scalar_text(value)) if is_plain else DOTS)


def _number(value: float) -> str:
    digits, _, exponent = (str(value) if isinstance(value, int) else f"{value:.6g}").partition("e")
    if exponent:
        power = f"10^{{{int(exponent)}}}"
        return power if digits == "1" else rf"{digits} \times {power}"
    return {"inf": r"\infty ", "nan": text("nan")}.get(digits, digits)


def _array(array: np.ndarray) -> str:
    if array.size > MOST_ELEMENTS:
        shape = r" \times ".join(map(str, array.shape))
        return rf"\left[{DOTS}\right]_{{{shape}}}"
    return _latex(_value(array.tolist()))
