"""Evaluate a formula's terms so that they mean at new rows what they meant on the data."""

import ast
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import PandasMaterializer
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from blrcheck.formulas import formula_text


class Remembering(PandasMaterializer):  # type: ignore[misc]
    """Any part of a term that sums up the rows, such as np.median(x), keeps its first value."""

    REGISTER_NAME = "blrcheck"
    REGISTER_INPUTS = ()
    INTERFACE_EXPLICIT_OVERRIDES = False

    def _evaluate(self, expr: str, metadata: Any, spec: Any) -> tuple[Any, set[Any]]:
        kept = spec.transform_state.setdefault(f"the summaries in {expr}", {})

        def keep(key: int, value: Any) -> Any:
            if _is_summary(value, self.nrows):
                kept[key] = value
            return value

        tree, quoted = formula_text.parse(expr)
        code = formula_text.unparse(_Rewriter().visit(tree), quoted)
        helpers = {"_kept": kept, "_keep": keep, "_as_flags": _as_flags}
        scope = LayeredMapping(helpers, self.layered_context)
        return stateful_eval(code, scope, {code: metadata}, spec.transform_state, spec), set()


def _is_summary(value: Any, rows: int) -> bool:
    is_array = type(value) in (np.ndarray, pd.Series, pd.Index, list, tuple)
    return bool(np.isscalar(value) or (is_array and np.shape(value)[:1] != (rows,)))


def _as_flags(value: Any) -> Any:
    """A column of true and false was read as numbers, on which ~, & and | do not work."""
    is_flags = isinstance(value, pd.Series) and value.dtype.kind == "f" and value.isin([0, 1]).all()
    return value.astype(bool) if is_flags else value


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._count = 0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.DictComp):
            return node  # their parts are evaluated many times, each with another value
        node = self.generic_visit(node)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
            node.operand = _filled("_as_flags({})", node.operand)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr):
            node.left, node.right = (_filled("_as_flags({})", n) for n in (node.left, node.right))
        elif isinstance(node, ast.Call | ast.Subscript) or getattr(node, "attr", "") == "size":
            key = self._count = self._count + 1
            return _filled(f"_kept[{key}] if {key} in _kept else _keep({key}, {{}})", node)
        return node


def _filled(template: str, node: ast.AST) -> ast.expr:
    return ast.parse(template.format(ast.unparse(node)), mode="eval").body
