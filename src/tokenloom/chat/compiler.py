"""Turns Jinja2's tree of a template into the program that the engine runs (cpp/chat/jinja/program.hpp).

Each variable gets a numbered slot. Which scope a name belongs to is Jinja2's own finding.
"""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jinja2 import TemplateSyntaxError, idtracking, nodes

from ..errors import RecipeError
from .environment import GENERATION, environment

_SIGNS = {"-": "-", "*": "*", "/": "/", "%": "%", "//": "f", "**": "p"}
_ORDERS = {"lt": "lt", "lteq": "le", "gt": "gt", "gteq": "ge"}
_WRITE_TEXT = (nodes.Macro, nodes.CallBlock, nodes.AssignBlock, nodes.FilterBlock, nodes.Concat)


@dataclass
class _Op:
    name: str
    children: Sequence[_Op] = ()
    constant: Any = None
    slots: Sequence[int] = ()

    def flattened(self) -> Iterator[list[Any]]:
        yield [self.name, self.constant, self.slots, len(self.children)]
        for child in self.children:
            yield from child.flattened()


@dataclass
class _Scope:
    symbols: idtracking.Symbols
    slots: dict[str, int]  # By Jinja2's name for a variable, for this scope and those around it.
    copies: list[int] = field(default_factory=list)  # Pairs: a slot, and the one whose value it starts with.

    def block(self, statements: Sequence[_Op]) -> _Op:
        if len(statements) == 1 and not self.copies:
            return statements[0]
        return _Op("block", statements, slots=self.copies)


def compile_template(source: str, variables: Mapping[str, Any], date: str) -> tuple[str, bool]:
    """The program as JSON, and whether it has generation blocks."""
    compiler = _Compiler()
    try:
        tree = environment().parse(source)
        program = list(compiler.body(tree.body, compiler.scope(tree, None)).flattened())
    except TemplateSyntaxError as error:
        raise RecipeError(f"line {error.lineno} of the chat template is not valid: {error.message}") from None
    except (RecursionError, ValueError):  # The second is for an integer of thousands of digits.
        raise RecipeError("the chat template passes the limit on nesting, or on a number's size") from None
    day = datetime.datetime.fromisoformat(date)
    formats = {
        text for _, text, _, _ in program if isinstance(text, str) and "%" in text and text.isprintable()
    }
    whole = {
        "slots": compiler.slot_count + 1,  # The end of a range of slots is a slot too.
        "globals": compiler.globals,
        "variables": variables,
        "dates": {text: day.strftime(text) for text in formats if "strftime_now" in compiler.globals},
        "nodes": program,
    }
    return json.dumps(whole), any(name == "filter" and text == GENERATION for name, text, _, _ in program)


def _constant(value: Any) -> _Op:
    return _Op("constant", constant=value)


class _Compiler:
    def __init__(self) -> None:
        self.slot_count = 1  # Slot 0 stays undefined.
        self.globals: dict[str, int] = {}
        self._conditions = 0
        self._escapes = False

    def _new_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    def _global(self, name: str) -> int:
        return self.globals.get(name) or self.globals.setdefault(name, self._new_slot())

    def scope(self, node: nodes.Node, outer: _Scope | None, *parameters: str, **branch: str) -> _Scope:
        scope = _Scope(
            idtracking.Symbols(outer.symbols if outer else None), dict(outer.slots) if outer else {}
        )
        for name in parameters:
            scope.symbols.declare_parameter(name)
        scope.symbols.analyze_node(node, **branch)
        for variable, (action, source) in scope.symbols.loads.items():
            is_global = action == idtracking.VAR_LOAD_RESOLVE
            if is_global and source not in scope.symbols.stores:
                scope.slots[variable] = self._global(source)
                continue
            scope.slots[variable] = self._new_slot()
            if action != idtracking.VAR_LOAD_PARAMETER:
                scope.copies += [
                    scope.slots[variable],
                    self._global(source) if is_global else scope.slots.get(source, 0),
                ]
        return scope

    def _slot(self, name: str, scope: _Scope) -> _Op:
        variable = scope.symbols.find_ref(name)
        return _Op("slot", constant=name, slots=[scope.slots[variable] if variable else self._global(name)])

    def body(self, statements: Sequence[nodes.Node], scope: _Scope) -> _Op:
        """Enters the scope, and runs them."""
        return scope.block([self._statement(node, scope) for node in statements])

    def _branch(self, statements: Sequence[nodes.Node], scope: _Scope) -> _Op:
        return self.body(statements, _Scope(scope.symbols, scope.slots))

    def _statement(self, node: nodes.Node, scope: _Scope) -> _Op:
        match node:
            case nodes.Output():
                return _Op("output", [self._written(part, scope) for part in node.nodes])
            case nodes.If():
                self._conditions += 1
                parts = []
                for branch in (node, *node.elif_):
                    parts += [self._value(branch.test, scope), self._branch(branch.body, scope)]
                parts += [self._branch(node.else_, scope)] if node.else_ else []
                self._conditions -= 1
                return _Op("if", parts)
            case nodes.For():
                return self._loop(node, scope)
            case (
                nodes.Assign(target=nodes.NSRef(attr=name)) | nodes.AssignBlock(target=nodes.NSRef(attr=name))
            ) if name[0] == "_":
                return _Op("output", [_Op("fail", constant=f"a namespace's name {name!r} is unsafe")])
            case nodes.Assign():
                return _Op("set", [self._value(node.target, scope), self._value(node.node, scope)])
            case nodes.AssignBlock():
                return _Op("set", [self._value(node.target, scope), self._filtered_block(node, scope)])
            case nodes.FilterBlock():
                return _Op("output", [self._filtered_block(node, scope)])
            case nodes.Macro():
                return _Op("set", [self._slot(node.name, scope), self._macro(node, node.name, scope)])
            case nodes.CallBlock():
                call = self._value(node.call, scope)
                call.children = [*call.children, _Op("named", [self._macro(node, "caller", scope)], "caller")]
                return _Op("output", [call])
            case nodes.With():
                inner = self.scope(node, scope)
                pairs = zip(node.targets, node.values, strict=True)
                sets = [
                    _Op("set", [self._value(target, inner), self._value(value, scope)])
                    for target, value in pairs
                ]
                return inner.block([*sets, self._branch(node.body, inner)])
            case nodes.Scope() | nodes.Block():
                return self.body(node.body, self.scope(node, scope))
            case nodes.ScopedEvalContextModifier(options=[nodes.Keyword(value=nodes.Const(value=escapes))]):
                if escapes and node.find(_WRITE_TEXT):  # type: ignore[arg-type]
                    raise RecipeError(
                        f"line {node.lineno} of the chat template: `autoescape` may hold no macro, block "
                        "or ~. Use the filter `escape`"
                    )
                before, self._escapes = self._escapes, bool(escapes)
                block, self._escapes = self._branch(node.body, scope), before
                return block
            case nodes.Break() | nodes.Continue():
                return _Op(type(node).__name__.lower())
        return _Op(
            "output",
            [_Op("fail", constant=f"line {node.lineno}: a chat template cannot use {type(node).__name__}")],
        )

    def _written(self, node: nodes.Node, scope: _Scope) -> _Op:
        value = self._value(node, scope)
        return (
            _Op("filter", [value], "escape")
            if self._escapes and not isinstance(node, nodes.TemplateData)
            else value
        )

    def _filtered_block(self, node: nodes.AssignBlock | nodes.FilterBlock, scope: _Scope) -> _Op:
        inner = self.scope(node, scope)
        text = _Op("capture", [self.body(node.body, inner)])
        return self._applied(node.filter, inner, text) if node.filter else text

    def _loop(self, node: nodes.For, scope: _Scope) -> _Op:
        """Its slots and children are those of OwnSlot and LoopPart, in statements.cpp."""
        first = self.slot_count
        inner = self.scope(node, scope, "loop", for_branch="body")
        parts = [
            self._value(node.target, inner),
            self._value(node.iter, scope),
            self.body(node.body, inner),
            self.body(node.else_, self.scope(node, scope, for_branch="else")),
        ]
        if node.test:
            testing = self.scope(node, scope, for_branch="test")
            parts += [testing.block([]), self._value(node.target, testing), self._value(node.test, testing)]
        return _Op("for", parts, node.recursive, [first, self.slot_count, *self._slot("loop", inner).slots])

    def _macro(self, node: nodes.Macro | nodes.CallBlock, name: str, scope: _Scope) -> _Op:
        """Its children are its body and its parameters. Its slots are those of OwnSlot, in statements.cpp."""
        first = self.slot_count
        used = {found.name for found in node.find_all(nodes.Name) if found.ctx == "load"} - {
            one.name for one in node.args
        }
        implicit = ("caller", "varargs", "kwargs")
        inner = self.scope(node, scope, *(one for one in implicit if one in used))
        parameters = [self._value(parameter, inner) for parameter in node.args]
        defaults = [
            _Op("default", [self._value(default, inner)], slots=parameter.slots)
            for parameter, default in zip(
                parameters[len(parameters) - len(node.defaults) :], node.defaults, strict=True
            )
        ]
        body = inner.block([*defaults, self._branch(node.body, inner)])
        slots = [self._slot(one, inner).slots[0] if one in used else 0 for one in implicit]
        return _Op("macro", [body, *parameters], name, [first, self.slot_count, *slots])

    def _value(self, node: nodes.Node | None, scope: _Scope) -> _Op:
        def values(*operands: nodes.Node | None) -> list[_Op]:
            return [self._value(operand, scope) for operand in operands]

        match node:
            case None:
                return _constant(None)
            case nodes.Const():
                return _constant(node.value)
            case nodes.TemplateData():
                return _constant(node.data)
            case nodes.Name():
                return self._slot(node.name, scope)
            case nodes.NSRef() if not node.attr.startswith("_"):
                return _Op("attribute", [self._slot(node.name, scope)], node.attr)
            case nodes.List() if all(isinstance(item, nodes.Const) for item in node.items):
                return _constant([item.constant for item in values(*node.items)])
            case nodes.List() | nodes.Tuple():
                return _Op(type(node).__name__.lower(), values(*node.items))
            case nodes.Dict():
                return _Op("dict", [part for pair in node.items for part in values(pair.key, pair.value)])
            case nodes.Getattr():
                return _Op("attribute", values(node.node), node.attr)
            case nodes.Getitem(arg=nodes.Slice() as cut):
                return _Op("slice", values(node.node, cut.start, cut.stop, cut.step))
            case nodes.Getitem(arg=nodes.Const(value=str(key))) if key and not hasattr(dict, key):
                return _Op("attribute", values(node.node), key)  # The same, and faster.
            case nodes.Getitem():
                return _Op("item", values(node.node, node.arg))
            case nodes.Add():
                terms: list[nodes.Node] = []
                while isinstance(node, nodes.Add):
                    terms.append(node.right)
                    node = node.left
                return _Op("add", values(node, *reversed(terms)))
            case nodes.And() | nodes.Or():
                return _Op(node.operator, values(node.left, node.right))
            case nodes.BinExpr():
                return _Op("calculate", values(node.left, node.right), _SIGNS[node.operator])
            case nodes.Not():
                return _Op("not", values(node.node))
            case nodes.Neg(node=nodes.Const(value=int(number) | float(number))):
                return _constant(-number)
            case nodes.Neg():
                return _Op("calculate", [_constant(0), *values(node.node)], "-")
            case nodes.Pos():
                return _Op("add", [_constant(0), *values(node.node)])
            case nodes.Concat():
                return _Op("concat", values(*node.nodes))
            case nodes.CondExpr():
                self._conditions += 1
                otherwise = values(node.expr2) if node.expr2 else [_Op("slot", (), "the missing `else`", [0])]
                choice = _Op("choose", values(node.test, node.expr1) + otherwise)
                self._conditions -= 1
                return choice
            case nodes.Compare():
                sides = values(node.expr, *(operand.expr for operand in node.ops))
                chain = _compared(node.ops[0].op, sides[:2])
                for index, operand in enumerate(node.ops[1:], 1):
                    chain = _Op("and", [chain, _compared(operand.op, sides[index : index + 2])])
                return chain
            case nodes.Filter() | nodes.Test():
                return self._applied(node, scope, None)
            case nodes.Call(node=nodes.Getattr() as method):
                return _Op("method", values(method.node) + self._arguments(node, scope), method.attr)
            case nodes.Call():
                return _Op("call", values(node.node) + self._arguments(node, scope))
        return _Op("fail", constant=f"a chat template cannot use {type(node).__name__} here")

    def _applied(self, node: nodes.Filter | nodes.Test, scope: _Scope, block: _Op | None) -> _Op:
        """`block` is the text of the block that a chain of filters starts from, if it does."""
        family = type(node).__name__.lower()
        known = environment().filters if family == "filter" else environment().tests
        if node.name not in known and node.name != GENERATION and not self._conditions:
            raise TemplateSyntaxError(f"there is no {family} named {node.name!r}", node.lineno)
        if block and isinstance(node.node, nodes.Filter):
            block = self._applied(node.node, scope, block)
        return _Op(family, [block or self._value(node.node, scope), *self._arguments(node, scope)], node.name)

    def _arguments(self, node: nodes.Call | nodes.Filter | nodes.Test, scope: _Scope) -> list[_Op]:
        arguments = [self._value(argument, scope) for argument in node.args]
        for pair in node.kwargs:
            arguments.append(_Op("named", [self._value(pair.value, scope)], pair.key))
        for name, spread in (("spread", node.dyn_args), ("spread_named", node.dyn_kwargs)):
            arguments += [_Op(name, [self._value(spread, scope)])] if spread else []
        return arguments


def _compared(operator: str, sides: list[_Op]) -> _Op:
    if operator in _ORDERS:
        return _Op("test", sides, _ORDERS[operator])
    positive = _Op("equal" if operator in ("eq", "ne") else "in", sides)
    return positive if operator in ("eq", "in") else _Op("not", [positive])
