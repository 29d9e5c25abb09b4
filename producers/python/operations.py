"""What Python's own operations do to rows and columns: what each gives, and which input columns it needs."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from wakeline.producers.python.data import (
    NOTHING,
    Data,
    computed,
    dependencies,
    either,
    item_of,
    list_of,
    taken,
    tuple_of,
    unhooked,
)
from wakeline.producers.python.source import name_of
from wakeline.schemas.python_facet import Origin

BY_POSITION = "it picks columns by position"
ADD_ONE = ("append", "appendleft", "add", "insert", "write")
ADD_ALL = ("extend", "update")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SAME_ROWS = _words(
    "list tuple set frozenset sorted reversed iter dict deque tqdm islice copy deepcopy asdict "
    "Series DataFrame array loads StringIO"
)
_SAME_BY_METHOD = _words("fetchall fetchmany all mappings tuples copy _asdict tolist to_list to_dict names yield_per")
_ONE_ROW = _words("fetchone first one one_or_none")
_NO_DATA = _words(
    "print range isinstance type id repr close commit debug info warning error exception size cumcount ngroup"
)
_NO_DATA_ATTRIBUTES = _words("shape empty size height width num_rows rowcount dtype name")
_TAKES_CONDITION = _words("where mask filter sort_values sort_by")
_SET_TESTS = _words("issubset issuperset isdisjoint difference intersection symmetric_difference isin equals")


class Operation(NamedTuple):
    """One expression of the task's. It reports the uses of input columns that it finds."""

    report: Callable[[Any, frozenset[Origin], str], None]
    call_back: Callable[[ast.AST, Data], Data | None]

    def escape(self, data: Data, reason: str) -> None:
        if origins := unhooked(data):
            self.report("escape", origins, reason)

    def pick(self, whole: Data, names: Iterable[object], how: str = "need") -> Data:
        fields = [field for name in names if (field := whole.column(name)) is not None]
        if how and not whole.is_frame and (origins := frozenset().union(*(field.depends for field in fields))):
            self.report(how, origins, "")
        return either(*(taken(whole, field) for field in fields))

    def attribute(self, whole: Data, name: str) -> Data:
        if name == "index" and whole.keys:
            return computed(*whole.keys.values()).fed_by(whole)
        if name in whole.fields and whole.kind != "names":
            return self.pick(whole, [name])
        if whole.kind == "row" and (labelled := [each for each in whole.fields if str(each).endswith(f"_{name}")]):
            return self.pick(whole, [min(labelled, key=len)])  # SQLAlchemy's ORM puts the table's name in front
        if name == "description" and whole.item:
            return whole.item._replace(kind="names", listed=True)
        if name in _NO_DATA_ATTRIBUTES:
            return Data(listed=whole.listed).fed_by(whole)
        return whole

    def subscript(self, whole: Data, key: ast.AST, names: Data) -> Data:
        position = _position(key)
        if whole.item and isinstance(key, ast.Tuple) and len(key.elts) == 2:  # an array's rows and columns
            row = item_of(whole)
            return list_of(self.subscript(row, key.elts[1], names.fields.get(1, NOTHING)))
        if whole.kind == "value" or (whole.kind in ("list", "tuple") and isinstance(key, ast.Slice)):
            return whole.fed_by(names)
        if whole.item:
            item = whole.item.fed_by(whole._replace(item=None), names)
            return either(item, self.pick(whole, names.words))
        if position is not None and -len(whole.fields) <= position < len(whole.fields) and whole.kind != "dict":
            fields = list(whole.fields.values())
            shifting = fields[: position + 1] if position >= 0 else fields[position:]
            if whole.kind != "tuple" and not whole.is_frame:
                self._escape_fields(shifting, BY_POSITION)
                if position in (len(fields) - 1, -len(fields)):  # dropping any column puts it out of range
                    self.pick(whole, whole.fields)
            return Data(listed=True) if whole.kind == "names" else taken(whole, fields[position])
        names = computed(names)
        if names.words and not names.listed:
            return self.pick(whole, sorted(names.words))
        if not names.listed and whole.kind in ("row", "dict", "names"):
            reason = BY_POSITION if isinstance(key, ast.Slice) else "it picks columns by a name that it computes"
            self._escape_fields(whole.fields.values(), reason)
        return Data(listed=True) if whole.kind == "names" else self.pick(whole, whole.fields, "").fed_by(names)

    def _escape_fields(self, fields: Iterable[Data], reason: str) -> None:
        if origins := frozenset().union(*(field.depends for field in fields)):
            self.report("escape", origins, reason)

    def unpack(self, whole: Data, targets: Sequence[ast.AST], target: ast.AST) -> Data:
        if whole.kind not in ("row", "tuple"):
            return item_of(whole)
        if len(whole.fields) != len(targets) or any(isinstance(each, ast.Starred) for each in targets):
            return self.spread(whole)
        self.pick(whole, whole.fields)  # unpacking fails if any column is dropped
        return taken(whole, list(whole.fields.values())[targets.index(target)])

    def record(self, names: Sequence[str], arguments: list[Data], named: dict[str, Data]) -> Data:
        """An instance of a class that has these fields."""
        given = dict(zip(names, arguments, strict=False)) | named
        row = named.get("", NOTHING)
        self.escape(row, "it hands rows to a class")
        return Data("row", fields={name: given.get(name) or self.pick(row, [name], "") for name in names})

    def spread(self, whole: Data) -> Data:
        if whole.kind == "row":
            self.escape(whole, BY_POSITION)
        return item_of(whole)

    def combine(self, node: ast.AST, operands: list[Data]) -> Data:
        operator = node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", None)
        has_names = any(operand.kind == "names" for operand in operands)
        if isinstance(operator, ast.Add | ast.BitOr) and any(operand.kind != "value" for operand in operands):
            if has_names:
                return computed(*operands)
            if all(operand.kind in ("tuple", "row") for operand in operands):
                for operand in operands:
                    self.spread(operand)
                return tuple_of(*(taken(each, field) for each in operands for field in each.fields.values()))
            return either(*operands)
        if isinstance(operator, ast.In | ast.NotIn) and operands[1].kind in ("row", "dict"):
            self.pick(operands[1], operands[0].words, "test")
        elif has_names:
            return self._test(operands)
        elif isinstance(operator, ast.Mod):
            self.escape(operands[1], BY_POSITION)
        return computed(*operands)

    def _test(self, operands: list[Data]) -> Data:
        """A frame's names are compared with something, which decides what the task does next."""
        others = computed(*(operand for operand in operands if operand.kind != "names"))
        for names in (operand for operand in operands if operand.kind == "names"):
            if others.words:
                self.pick(names, others.words, "test")
            elif not others.listed and dependencies(names) and sum(each.kind == "names" for each in operands) == 1:
                self.report("escape", dependencies(names), "it compares the columns with names that it computes")
        return computed(*operands)

    def call(self, node: ast.Call, receiver: Data, arguments: list[Data], named: dict[str, Data]) -> Data:
        name, given = name_of(node), [*arguments, *named.values()]
        if name in _NO_DATA or (name == "len" and any(each.kind != "value" for each in arguments)):
            return Data(keys=receiver.keys).fed_by(receiver, *given)
        if name in _SET_TESTS and any(each.kind == "names" for each in (receiver, *given)):
            return self._test([receiver, *given])
        if receiver.kind != "value":
            result = self._method(name, receiver, arguments)
        else:
            result = None if receiver.sources else self._function(name, node, arguments, named)
        if result is not None:
            return result
        functions = [*node.args, *(word.value for word in node.keywords)] if name in ("apply", "map") else []
        results = [each for function in functions if (each := self.call_back(function, receiver)) is not None]
        for each in (receiver, *given):
            self.escape(each, f"it hands rows to `{name or 'a function'}`")
        if name in _TAKES_CONDITION and receiver.sources:
            return computed(receiver, *arguments[1:]).fed_by(*given)
        if named and not arguments and not receiver.sources and all(named):
            return Data("dict", fields=named)  # a record, such as a dataclass
        return computed(receiver, *given, *results)

    def _method(self, name: str, receiver: Data, arguments: list[Data]) -> Data | None:
        if name in _SAME_BY_METHOD or name in ("sort", "reverse", *ADD_ONE, *ADD_ALL):
            return receiver
        if receiver.kind == "names":
            return (
                self.pick(receiver, computed(*arguments).words) if name in ("field", "index", "get_loc") else receiver
            )
        if name in _ONE_ROW or (name == "pop" and receiver.kind == "list"):
            return item_of(receiver)
        if name in ("scalar", "scalar_one", "scalars"):
            first = self.subscript(item_of(receiver), ast.Constant(0), NOTHING)
            return list_of(first) if name == "scalars" else first
        if name in ("get", "pop", "setdefault") and arguments and not receiver.is_frame:
            how = "need" if name == "pop" and len(arguments) == 1 else ""
            found = self.pick(receiver, arguments[0].words or receiver.fields, how)
            return either(receiver.item or NOTHING, found, *arguments[1:]).fed_by(receiver)
        if name == "keys":
            record = receiver.item if receiver.item and receiver.kind == "list" else receiver
            return list_of(item_of(record)) if record.kind == "mapping" else record._replace(kind="names", listed=True)
        if name == "values" and receiver.fields:
            return receiver._replace(kind="row")
        if name in ("values", "items", "most_common") and not receiver.is_frame:
            value = receiver.item or self.pick(receiver, receiver.fields, "")
            key = item_of(receiver if receiver.item else receiver._replace(kind="dict"))
            return list_of(value if name == "values" else tuple_of(key, value))
        return None

    def _function(self, name: str, node: ast.Call, arguments: list[Data], named: dict[str, Data]) -> Data | None:
        first = arguments[0] if arguments else NOTHING
        for word in node.keywords:
            if word.arg == "key" and self.call_back(word.value, item_of(first)) is None:
                return None
        if name == "dict" and first.kind == "list" and first.item:
            pair = [*first.item.fields.values(), NOTHING, NOTHING]
            return dict_of(pair[0], pair[1], NOTHING) if first.item.kind in ("tuple", "row") else first.item
        if name == "dict":
            return either(
                first, Data("dict", fields={key: each for key, each in named.items() if key}), named.get("", NOTHING)
            )
        if name in _SAME_ROWS:
            return first
        if name == "next" or (name in ("min", "max") and len(arguments) == 1):
            return item_of(first)
        if name == "Counter":
            return Data("mapping", item=NOTHING, keys={"": item_of(first)}).fed_by(first)
        if name in ("format", "format_map") and (row := named.get("", first)).kind in ("row", "dict"):
            template = getattr(getattr(node.func, "value", None), "value", None)
            return self.pick(row, re.findall(r"\{(\w+)[!:}]", template)) if isinstance(template, str) else None
        if name == "enumerate":
            return list_of(tuple_of(NOTHING, item_of(first)))
        if name == "zip":
            return self._zip(arguments)
        if name == "getattr" and len(arguments) > 1 and arguments[1].words:
            return self.pick(first, arguments[1].words, "need" if len(arguments) == 2 else "")
        if name in ("map", "filter") and len(arguments) == 2:
            result = arguments[1].item if name_of(node.args[0]) in _SAME_ROWS else None
            result = result or self.call_back(node.args[0], item_of(arguments[1]))
            return result and (list_of(result) if name == "map" else arguments[1])
        return None

    def _zip(self, arguments: list[Data]) -> Data:
        if len(arguments) == 2 and arguments[1].kind == "row":
            names, row = arguments
            if computed(names).listed:
                return list_of(row._replace(kind="dict"))
            self.escape(row, BY_POSITION)
            pairs = zip(names.fields.values(), row.fields.values(), strict=False)
            return list_of(Data("dict", fields={word: taken(row, v) for name, v in pairs for word in name.words}))
        return list_of(tuple_of(*map(self.spread, arguments)))


def dict_of(key: Data, value: Data, whole: Data) -> Data:
    """A dict with computed keys. `whole` is the row that the value is picked from by the same key, if it is."""
    if whole.kind in ("row", "dict") and key.listed:
        return whole._replace(kind="dict")
    if whole.fields and key.words & whole.fields.keys():
        return Data(
            "dict", fields={name: taken(whole, each) for name, each in whole.fields.items() if name in key.words}
        )
    return Data("mapping", item=value, keys={"": computed(key)})


def _position(key: ast.AST) -> int | None:
    match key:
        case ast.Constant(value=int(position)):
            return position
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(position))):
            return -position
    return None
