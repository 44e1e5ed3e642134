"""Arithmetic that an administrator writes: job_sort_formula and fairshare_usage_res."""

import ast
import math
from collections.abc import Callable
from typing import Any

from qyard.model.ask import Ask

_LONGEST = 10_000
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("exp", "log", "log2", "log10", "sqrt", "pow", "fabs", "fmod", "tanh")},
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "atan", "hypot", "log1p", "expm1", "erf")},
    # Whole numbers are kept out, since a power of them can take for ever.
    "ceil": lambda value: float(math.ceil(value)),
    "floor": lambda value: float(math.floor(value)),
    "int": lambda value: float(int(value)),
    "round": lambda value: float(round(value)),
    "float": float,
    "abs": abs,
    "min": min,
    "max": max,
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.UAdd, ast.USub, ast.Not)
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.IfExp, ast.Compare, ast.boolop, ast.cmpop, ast.Load, *_OPERATORS)


class _Whitelist(ast.NodeTransformer):
    def __init__(self) -> None:
        self.names: dict[str, None] = {}

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in _CONSTANTS:
            return ast.Constant(_CONSTANTS[node.id])
        self.names[node.id] = None
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, int | float):
            raise ValueError(f"{node.value!r} is not a number")
        return ast.Constant(float(node.value))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func).removeprefix("math.")
        if name not in _FUNCTIONS or node.keywords:
            raise ValueError(f"{name} is not one of the functions {', '.join(sorted(_FUNCTIONS))}")
        return ast.Call(ast.Name(f"_{name}", ast.Load()), [self.visit(argument) for argument in node.args], [])

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _SYNTAX):
            raise ValueError("a formula holds only numbers, names, arithmetic, comparisons and functions")
        checked = super().generic_visit(node)
        if isinstance(checked, ast.Compare) or (isinstance(checked, ast.UnaryOp) and isinstance(checked.op, ast.Not)):
            return ast.Call(ast.Name("_float", ast.Load()), [checked], [])
        return checked


class Formula:
    """Raises ValueError if the text is anything but arithmetic."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise ValueError(f"a formula may have {_LONGEST} characters")
        whitelist = _Whitelist()
        try:
            body = whitelist.visit(ast.parse(text.strip(), mode="eval").body)
            arguments = ast.arguments([], [ast.arg(name) for name in whitelist.names], None, [], [], None, [])
            code = compile(ast.fix_missing_locations(ast.Expression(ast.Lambda(arguments, body))), "formula", "eval")
        except (SyntaxError, RecursionError, MemoryError, OverflowError):
            raise ValueError(f"{text!r} is not a formula") from None
        self.text = text
        self.names = tuple(whitelist.names)
        self._function = eval(code, {"__builtins__": {}} | {f"_{name}": f for name, f in _FUNCTIONS.items()})

    def value(self, arguments: list[float]) -> float:
        """With a value for each of `names`. What cannot be worked out, such as a division by zero, counts as 0."""
        try:
            value = float(self._function(*map(float, arguments)))
        except (ArithmeticError, ValueError, TypeError):
            return 0.0
        return 0.0 if math.isnan(value) else value


def asked(ask: Ask, name: str) -> float:
    """A resource as a formula sees it: sizes in kb, durations in seconds, and 0 if it was not asked for."""
    amount = ask.totals.get(name, 0)
    return amount / 1024 if amount and ask.catalog[name].type == "size" else amount
