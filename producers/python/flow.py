"""Follows values through the task's source, where no hook sees them: single columns, rows, lists and dicts.

It starts from what the hooks recorded for each expression, and runs none of the task's code.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from types import FunctionType
from typing import Literal, NamedTuple

from wakeline.producers.python import operations
from wakeline.producers.python.data import NOTHING, Data, computed, either, item_of, list_of, tuple_of, unhooked
from wakeline.producers.python.source import SCOPES, name_of
from wakeline.producers.python.stack import CallTree, Invocation
from wakeline.schemas.python_facet import Origin

_DEEPEST_CALL = 12
_MOST_WORDS = 500


class ColumnUse(NamedTuple):
    """Input columns that the source names, tests for, or lets go where they can't be followed."""

    how: Literal["need", "test", "escape"]
    origins: frozenset[Origin]
    reason: str
    invocation: Invocation
    node: ast.AST


class SourceReader:
    """Remembers each answer, so use a new one once the task has moved on."""

    def __init__(self, tree: CallTree) -> None:
        self.uses: list[ColumnUse] = []
        self._tree = tree
        self._values: dict[tuple[ast.AST, Invocation], Data] = {}
        self._read: set[Invocation] = set()

    def value(self, node: ast.AST | None, at: Invocation) -> Data:
        if node is None:
            return NOTHING
        if node in at.results:
            return at.results[node]
        if (node, at) not in self._values:
            self._values[node, at] = NOTHING  # for a variable that is made from itself
            self._values[node, at] = self._evaluate(node, at)
        return self._values[node, at]

    def read_all(self, at: Invocation) -> None:
        """Find every use of rows in a function, and in the callers that it returns them to."""
        if at in self._read:
            return
        self._read.add(at)
        for node in at.file.nodes[at.scope]:
            if isinstance(node, SCOPES) and not any(node in called for called in at.children.values()):
                self.read_all(at.enter(None, at.file, node, at.globals))
            elif isinstance(node, ast.expr):
                self.value(node, at)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                for name in (name for each in node.names for name in at.file.names[at.scope, each]):
                    self.operation(name, at).escape(self.value(name, at), "it keeps rows in a shared variable")
            elif isinstance(node, ast.Expr) and node.value in at.results:
                cursor = getattr(getattr(node.value, "func", None), "value", None)
                if not _is_local(cursor, at):
                    self.operation(node, at).escape(at.results[node.value], "it fetches rows elsewhere")
            elif isinstance(node, ast.Match):
                self.operation(node, at).escape(self.value(node.subject, at), "it matches rows against patterns")
        for call, children in list(at.children.items()):
            for called in list(children.values()):
                if call or at.file.scopes.get(called.scope) is at.scope:  # and not the module, for a global's value
                    self.read_all(called)
        if at.given is None and at.parent and unhooked(result := self.returned(at)):
            if at.call and name_of(at.call) == getattr(at.scope, "name", None):
                self.read_all(at.parent)
            elif at.call or not at.parent.parent:
                self.operation(at.scope, at).escape(result, "it returns rows")

    def operation(self, node: ast.AST, at: Invocation) -> operations.Operation:
        return operations.Operation(
            lambda how, origins, reason: self.uses.append(ColumnUse(how, origins, reason, at, node)),
            lambda function, argument: self.called_back(function, argument, node, at),
        )

    def _evaluate(self, node: ast.AST, at: Invocation) -> Data:
        operation = self.operation(node, at)
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return self._assigned(node, at)
        match node:
            case ast.Constant(value=str(word)):
                return Data(words=frozenset({word}))
            case ast.Name():
                return self._variable(node, at)
            case ast.Attribute():
                return operation.attribute(self.value(node.value, at), node.attr)
            case ast.Subscript():
                return operation.subscript(self.value(node.value, at), node.slice, self.value(node.slice, at))
            case ast.Call():
                return self._call(node, at)
            case ast.Tuple() | ast.List() | ast.Set() if not any(isinstance(e, ast.Starred) for e in node.elts):
                return tuple_of(*self._each(node.elts, at))
            case ast.Tuple() | ast.List() | ast.Set():
                return list_of(either(*self._each(node.elts, at)))
            case ast.Starred():
                return operation.spread(self.value(node.value, at))
            case ast.Dict():
                entries = zip(node.keys, self._each(node.values, at), strict=True)
                return either(Data("dict"), *(_entry(k, self.value(k, at), v) if k else v for k, v in entries))
            case ast.DictComp():
                whole = self.value(node.value.value, at) if isinstance(node.value, ast.Subscript) else NOTHING
                return operations.dict_of(self.value(node.key, at), self.value(node.value, at), whole)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                tests = self._each([test for loop in node.generators for test in (loop.iter, *loop.ifs)], at)
                return list_of(self.value(node.elt, at)).fed_by(*tests)
            case ast.IfExp():
                return either(*self._each([node.body, node.orelse], at))
            case ast.BoolOp():
                return either(*self._each(node.values, at))
            case ast.NamedExpr() | ast.Await():
                return self.value(node.value, at)
            case ast.Compare() | ast.BinOp():
                return operation.combine(node, self._each(_expressions_in(node), at))
            case ast.Lambda():
                return NOTHING
        return computed(*self._each(_expressions_in(node), at))

    def _each(self, nodes: Iterable[ast.AST], at: Invocation) -> list[Data]:
        return [self.value(node, at) for node in nodes]

    def _assigned(self, target: ast.AST, at: Invocation) -> Data:
        match parent := at.file.parents[target]:
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr() | ast.AugAssign():
                value = self.value(parent.value, at)
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                value = item_of(self.value(parent.iter, at))
            case ast.withitem():
                value = self.value(parent.context_expr, at)
            case ast.Tuple() | ast.List():
                value = self.operation(parent, at).unpack(self.value(parent, at), parent.elts, target)
            case _:
                value = self.value(parent, at)
        if isinstance(target, ast.Attribute | ast.Subscript):
            self._kept_in(target, value, at)
        return value

    def _kept_in(self, container: ast.AST, value: Data, at: Invocation) -> None:
        """Rows can be followed into a list or dict of this function's, but no further."""
        while isinstance(container, ast.Subscript) or name_of(container) == "setdefault":
            container = getattr(getattr(container, "func", container), "value", None) or ast.Pass()
        if not _is_local(container, at):
            self.operation(container, at).escape(value, "it keeps rows in an object")

    def _variable(self, use: ast.Name, at: Invocation) -> Data:
        if target := at.file.loop_variable(use):
            return self.value(target, at)
        where: ast.AST = use
        while True:
            changes = {name: self._change(name, at) for name in at.file.names[at.scope, use.id]}
            replacing = [name for name, change in changes.items() if change == "replaces"]
            adding = [name for name, change in changes.items() if change == "adds"]
            found, is_sure = at.file.reaching(where, replacing, adding)
            found = found if where is use else [*replacing, *adding]
            values = [self._changed(name, at) for name in found]
            if not is_sure and (argument := self._argument(use.id, at)) is not None:
                return either(argument, *values)
            if replacing or at.scope is at.file.module:
                value = either(*values)
                is_plain = at.scope is at.file.module and value.kind == "value" and not (value.inputs or value.listed)
                return _constant(at.globals.get(use.id), value) if is_plain and len(replacing) < 2 else value
            where, at = at.scope, _enclosing(at)

    def _change(self, name: ast.Name, at: Invocation) -> str:
        parent = at.file.parents[name]
        if isinstance(name.ctx, ast.Store):
            is_local = not any(isinstance(node, ast.comprehension) for node in at.file.ancestors(name))
            return "adds" if isinstance(parent, ast.AugAssign) else "replaces" if is_local else ""
        statement = at.file.statement(name)
        call = statement.value if isinstance(statement, ast.Expr) else None
        if call in at.results and getattr(call, "func", None) is parent and name_of(call) == "execute":
            return "replaces"
        return "adds" if _path_of_change(name, at) or _changes_in_loop(name, at) else ""

    def _changed(self, name: ast.Name, at: Invocation) -> Data:
        """What an assignment, or a change such as `name[key].append(value)`, puts in a variable."""
        if isinstance(name.ctx, ast.Store):
            return self.value(name, at)
        if changes := _changes_in_loop(name, at):
            return list_of(either(*(self._changed(each, at) for each in changes)))
        if not (path := _path_of_change(name, at)):
            return self.value(at.file.parents[at.file.parents[name]], at)
        if path[-1] in at.results:  # a hook saw it
            return NOTHING
        if isinstance(last := path[-1], ast.Call):
            named = Data("dict", fields={word.arg: self.value(word.value, at) for word in last.keywords if word.arg})
            value = self.value(last.args[-1], at) if last.args else named
            value = list_of(value) if name_of(last) in operations.ADD_ONE else value
            path = path if name_of(last) == "setdefault" else path[:-1]
        else:
            value = self.value(last, at)
        for step in reversed(path):
            key = (
                step.slice if isinstance(step, ast.Subscript) else step.args[0] if isinstance(step, ast.Call) else None
            )
            value = _entry(key, self.value(key, at), value) if key else Data("dict", fields={name_of(step): value})
        return value

    def _argument(self, name: str, at: Invocation) -> Data | None:
        if not isinstance(signature := getattr(at.scope, "args", None), ast.arguments):
            return None
        positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        others = [each.arg for each in (*signature.kwonlyargs, signature.vararg, signature.kwarg) if each]
        if name not in (*positional, *others):
            return None
        positional = positional[1:] if positional[:1] in (["self"], ["cls"]) else positional
        if at.given is not None:
            return at.given if [name] == positional[:1] else NOTHING
        if not (at.parent and isinstance(call := at.call, ast.Call)):
            return NOTHING
        given = dict(zip(positional, call.args, strict=False)) | {word.arg: word.value for word in call.keywords}
        if signature.vararg and name == signature.vararg.arg and name_of(call) == getattr(at.scope, "name", None):
            return list_of(either(*self._each(call.args[len(positional) :], at.parent)))
        if name_of(call) != getattr(at.scope, "name", None) or (name not in given and name in others):
            return either(*self._each(given.values(), at.parent))
        defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
        return self.value(given[name], at.parent) if name in given else self.value(defaults.get(name), _enclosing(at))

    def _call(self, call: ast.Call, at: Invocation) -> Data:
        name = name_of(call)
        ran = [each for each in at.children.get(call, {}).values() if getattr(each.scope, "name", None) == name]
        if called := (ran[0] if ran else self._function(call.func, call, at)):
            return self.returned(called)
        receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
        arguments = self._each(call.args, at)
        named = {word.arg or "": self.value(word.value, at) for word in call.keywords}
        if fields := _fields_of_class(at.globals.get(name) if receiver is None else None):
            return self.operation(call, at).record(fields, arguments, named)
        if receiver and name in (*operations.ADD_ONE, *operations.ADD_ALL):
            self._kept_in(receiver, either(*arguments), at)
        result = self.operation(call, at).call(call, self.value(receiver, at), arguments, named)
        inner = [self.returned(each) for each in at.children.get(call, {}).values() if each.given is None]
        return either(result, *inner)

    def _function(self, function: ast.AST, call: ast.AST, at: Invocation) -> Invocation | None:
        """The function that an expression names, if it is a lambda or is written in one of the task's files."""
        if at.depth > _DEEPEST_CALL:
            return None
        if isinstance(function, ast.Lambda):
            return at.enter(call, at.file, function, at.globals)
        for node in at.file.nodes[at.scope] if isinstance(function, ast.Name) else ():
            if isinstance(node, ast.FunctionDef) and node.name == name_of(function):
                return at.enter(call, at.file, node, at.globals)
        known = at.globals.get(function.id) if isinstance(function, ast.Name) else None
        if isinstance(function, ast.Attribute) and isinstance(function.value, ast.Name):
            known = _module_variables(at.globals.get(function.value.id)).get(function.attr)
        if type(known) is FunctionType and self._tree.is_own(known):
            file = self._tree.file(known.__code__.co_filename)
            if scope := file.function(known.__code__):
                return at.enter(call, file, scope, known.__globals__)
        return None

    def called_back(self, function: ast.AST, argument: Data, call: ast.AST, at: Invocation) -> Data | None:
        """What a function gives when a library calls it with this argument. None if its source isn't known."""
        if isinstance(function, ast.Call) and name_of(function) in ("itemgetter", "attrgetter"):
            operation = self.operation(call, at)
            return computed(*(operation.subscript(argument, key, self.value(key, at)) for key in function.args))
        if called := self._function(function, call, at):
            called.given = argument
            return self.returned(called)
        return None

    def returned(self, at: Invocation) -> Data:
        if isinstance(at.scope, ast.Lambda):
            return self.value(at.scope.body, at)
        nodes = at.file.nodes[at.scope]
        results = [self.value(node.value, at) for node in nodes if isinstance(node, ast.Return | ast.YieldFrom)]
        return either(*results, *(list_of(self.value(n.value, at)) for n in nodes if isinstance(n, ast.Yield)))


def _is_local(node: ast.AST | None, at: Invocation) -> bool:
    names = at.file.names[at.scope, node.id] if isinstance(node, ast.Name) else []
    return any(isinstance(name.ctx, ast.Store) for name in names)


def _expressions_in(node: ast.AST) -> list[ast.AST]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _entry(key: ast.AST, key_value: Data, value: Data) -> Data:
    if isinstance(key, ast.Constant):
        return Data("dict", fields={key.value: value})
    return operations.dict_of(key_value, value, NOTHING)


def _path_of_change(name: ast.Name, at: Invocation) -> list[ast.AST]:
    """The subscripts, attributes and calls from a variable to a change of what it holds. Empty if it isn't changed."""
    path: list[ast.AST] = []
    node: ast.AST = name
    while isinstance(parent := at.file.parents[node], ast.Subscript | ast.Attribute) and parent.value is node:
        node = parent
        if isinstance(call := at.file.parents[node], ast.Call) and call.func is node:
            node = call
            is_last = isinstance(at.file.parents[call], ast.Expr)
            if name_of(call) in (*operations.ADD_ONE, *operations.ADD_ALL) or (
                name_of(call) == "setdefault" and is_last
            ):
                return [*path, call]
            if name_of(call) != "setdefault" or not call.args:
                return []
        path.append(node)
        if isinstance(parent.ctx, ast.Store):
            return path
    return []


def _enclosing(at: Invocation) -> Invocation:
    scope, outer = at.file.scopes[at.scope], at.parent
    while outer and outer.scope is not scope:
        outer = outer.parent
    return outer or at.enter(None, at.file, scope, at.globals)


def _fields_of_class(known: object) -> tuple[str, ...]:
    """Those of a dataclass or a named tuple."""
    fields = vars(known).get("__match_args__") if isinstance(known, type) else None
    return fields if isinstance(fields, tuple) else ()


def _changes_in_loop(name: ast.Name, at: Invocation) -> list[ast.Name]:
    """In `for row in name`, the places where `row` is changed."""
    loop = at.file.parents[name]
    if not (isinstance(loop, ast.For) and isinstance(loop.target, ast.Name)):
        return []
    uses = at.file.names[at.scope, loop.target.id]
    return [use for use in uses if loop in at.file.ancestors(use) and _path_of_change(use, at)]


def _module_variables(module: object) -> dict[str, object]:
    return vars(module) if type(module) is type(ast) else {}


def _constant(value: object, otherwise: Data = NOTHING, depth: int = 0) -> Data:
    """The strings in a global variable, which may have come from a configuration file."""
    if type(value) is str:
        return Data(words=frozenset({value}))
    if depth < 4 and type(value) is dict and len(value) < _MOST_WORDS:
        return Data("dict", fields={key: _constant(each, depth=depth + 1) for key, each in value.items()})
    if depth < 4 and isinstance(value, list | tuple | set | frozenset) and len(value) < _MOST_WORDS:
        return tuple_of(*(_constant(each, depth=depth + 1) for each in value))
    return otherwise
