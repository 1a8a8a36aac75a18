"""Reading the docstrings of a class's fields.

pydantic's `use_attribute_docstrings` does the same, but searches every loaded module for a class's
source, and parses it afresh for each class. That is slow enough to show in a server's start.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def field_docstrings(cls: type) -> dict[str, str]:
    """Return the docstrings of the fields that a class at its module's top level declares."""
    return _of_module(cls.__module__).get(cls.__qualname__, {})


@cache
def _of_module(name: str) -> dict[str, dict[str, str]]:
    statements = ast.parse(inspect.getsource(sys.modules[name])).body
    return {each.name: _of_class(each) for each in statements if isinstance(each, ast.ClassDef)}


def _of_class(definition: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found
