"""The one mechanism: wraps a library's function, calls it unchanged, and then shows the call to a rule."""

from __future__ import annotations

import ctypes
import gc
import inspect
import pkgutil
import sys
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from types import FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

import wrapt

from wakeline.producers.python.calls import LibraryCall, in_progress, never_failing
from wakeline.producers.python.stack import CodeRole, caller_of, role_of
from wakeline.producers.python.stand_in import call_from, hide_from_traceback
from wakeline.producers.python.trace import Trace

_ABSENT = object()
_FEW_CALLS, _MOST_CALLS = 20, 500


class Watch(NamedTuple):
    """A rule, for a function that needs more than the defaults."""

    rule: Callable[[LibraryCall], None]
    reads_variables: bool = False  # it looks for frames among its caller's variables
    in_libraries: bool = False  # calls from other libraries count too, as SQLAlchemy's to a driver do
    covers_inner: bool = False  # this rule accounts for the statements that the call runs
    skips: Callable[[Trace, tuple[Any, ...]], bool] | None = None  # a quick test of the arguments, for busy functions
    same_if: Callable[[Trace, tuple[Any, ...]], object] | None = None  # gives a key; a repeat with that key is skipped
    most_calls: int | None = _MOST_CALLS  # after that the hook is removed, so that it doesn't slow a loop
    is_needed: bool = True  # without the hook, a use of a column could go unseen


class Hook:
    """Stands in a module or class for one function, method or property."""

    def __init__(self, owner: Any, name: str, raw: Any, watch: Watch) -> None:
        """`raw` is the member as it is stored, in the owner or in a class that it inherits from."""
        self.owner, self.name, self.watch, self.calls = owner, name, watch, 0
        self._own, self._raw = vars(owner).get(name, _ABSENT), raw
        self._home = None if isinstance(owner, type) else _home_of(raw, owner)
        self._inner_calls = 0
        self._last: dict[tuple[int, int], object] = {}  # the `same_if` key of the last call from each place
        self._replacement: object
        if type(raw) is FunctionType and isinstance(owner, type):  # a plain method, by far the most common case
            self._replacement = self._method(raw)
        elif hasattr(type(raw), "__set__"):
            self._replacement = _HookedProperty(self, raw, self.wrap(raw.__get__, has_target=True, depth=2))
        elif not isinstance(owner, type):
            wrapper = self.wrap(raw, has_target=False)
            self._replacement = wrapper if hasattr(raw, "__get__") else _HookedBuiltin(raw, wrapper)
        elif isinstance(raw, classmethod):
            self._replacement = classmethod(self.wrap(raw.__func__, has_target=True))
        elif isinstance(raw, staticmethod) or inspect.isbuiltin(getattr(owner, name)):
            self._replacement = staticmethod(self.wrap(getattr(owner, name), has_target=False))
        else:
            self._replacement = self._method(getattr(owner, name))

    def _method(self, function: Callable[..., Any]) -> object:
        if self.watch.in_libraries:
            return self.wrap(function, has_target=True)
        return _HookedMethod(self, self._raw, function)

    def install(self) -> None:
        self.calls, self._inner_calls, self._last = 0, 0, {}
        _put(self.owner, self.name, self._replacement)
        if self._home:
            self._raw.__module__ = self._home

    def remove(self) -> None:
        """What someone else has put in its place since is left there."""
        if vars(self.owner).get(self.name) is self._replacement:
            _put(self.owner, self.name, self._own)
        if self._home:
            self._raw.__module__ = self.owner.__name__

    def swap(self) -> tuple[object, object] | None:
        """The original and its replacement, if `from module import name` may have copied the original."""
        return None if isinstance(self.owner, type) else (self._raw, self._replacement)

    def is_inner_call(self) -> bool:
        """Whether a library, and not the task, is asking a descriptor for this member."""
        try:
            if (trace := Trace.current) and role_of(sys._getframe(2)) is not CodeRole.FOLLOWED:
                return False
        except ValueError:  # a native library's thread has no frames
            return True
        if trace and trace.is_in_a_long_loop:
            self._inner_calls += 1
            if self._inner_calls > _MOST_CALLS:  # the trace has given up, so the hook only costs time
                self.remove()
        return True

    def wrap(self, original: Callable[..., Any], has_target: bool, depth: int = 1) -> Callable[..., Any]:
        watch, skips = self.watch, self.watch.skips

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            trace = Trace.current
            if trace is None or (skips and skips(trace, args)):
                return original(*args, **kwargs)
            try:
                frame = sys._getframe(depth)
            except ValueError:  # a native library's thread has no frames
                return original(*args, **kwargs)
            call = None
            caller, role = caller_of(frame, watch.in_libraries)
            if role is not CodeRole.FOLLOWED and (args or not has_target) and self._admits(trace, caller, args):
                call = LibraryCall(trace, self.name, original, has_target, args, kwargs, caller, role, caller is frame)
                call.covers_inner, call.reads_variables = watch.covers_inner, watch.reads_variables
                in_progress.calls.append(call)
            try:
                result = call_from(frame, partial(original, *args, **kwargs), watch.reads_variables)
            except BaseException as error:
                if call:
                    self._end(call, None, failed=True)
                hide_from_traceback(error)
                raise
            if call:
                self._end(call, result, failed=False)
            return result

        update_wrapper(wrapper, original)
        # Pickle finds a function by these.
        is_method = isinstance(self.owner, type)
        wrapper.__module__ = self.owner.__module__ if is_method else self.owner.__name__
        wrapper.__name__ = self.name
        wrapper.__qualname__ = f"{self.owner.__qualname__}.{self.name}" if is_method else self.name
        return wrapper

    def _admits(self, trace: Trace, caller: FrameType, args: tuple[Any, ...]) -> bool:
        """Count a call, and say whether its rule is to see it."""
        self.calls += 1
        if self.watch.most_calls and self.calls > self.watch.most_calls:
            with never_failing(trace, self.name):
                self.remove()
                if self.watch.is_needed:
                    trace.is_in_a_long_loop = True
                    reason = f"it calls `{self.name}` too often to be followed"
                    trace.escape([None], reason, trace.tree.site(caller).own_at)
            return False
        if self.calls > _FEW_CALLS and self.watch.same_if and (key := self.watch.same_if(trace, args)):
            place = id(caller.f_code), caller.f_lasti
            if self._last.get(place) == key:
                return False
            self._last[place] = key
        return True

    def _end(self, call: LibraryCall, result: object, failed: bool) -> None:
        in_progress.calls.remove(call)
        if call.trace is Trace.current:
            with never_failing(call.trace, self.name), call.trace.lock:
                call.show(self.watch.rule, result, failed)


class _HookedMethod:
    """Gives the library's own code the plain method, so that its inner calls have no wrapper between them."""

    def __init__(self, hook: Hook, raw: Any, function: Callable[..., Any]) -> None:
        self._hook, self._raw, self._function = hook, raw, function

    @cached_property
    def _wrapper(self) -> Callable[..., Any]:
        """Wraps on first use: a task calls few of the hooked methods, and wrapping all would delay its start."""
        return self._hook.wrap(self._function, has_target=True)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self._wrapper
        if self._hook.is_inner_call():
            return self._raw.__get__(instance, owner)
        return MethodType(self._wrapper, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._wrapper(*args, **kwargs)


class _HookedProperty:
    def __init__(self, hook: Hook, raw: Any, wrapper: Callable[..., Any]) -> None:
        self._hook, self._raw, self._wrapper = hook, raw, wrapper

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or self._hook.is_inner_call():
            return self._raw.__get__(instance, owner)
        return self._wrapper(instance)

    def __set__(self, instance: object, value: object) -> None:
        self._raw.__set__(instance, value)

    def __delete__(self, instance: object) -> None:
        self._raw.__delete__(instance)


class _HookedBuiltin(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """Unlike a Python function, and like the original, this doesn't become a method when a class holds it."""

    def __init__(self, raw: object, wrapper: Callable[..., Any]) -> None:
        super().__init__(raw)
        self._self_wrapper = wrapper

    @property
    def __call__(self) -> Callable[..., Any]:
        return self._self_wrapper

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"{self._self_wrapper.__module__}:{self._self_wrapper.__name__}",)


def _home_of(function: Any, module: Any) -> str | None:
    """The module that defines a function which claims to be this one's. Pickle must find the original there."""
    home = getattr(inspect.unwrap(function), "__globals__", {})
    is_elsewhere = home is not vars(module) and home.get(getattr(function, "__name__", "")) is function
    return home["__name__"] if is_elsewhere and function.__module__ == module.__name__ else None


def _put(owner: Any, name: str, value: object) -> None:
    try:
        delattr(owner, name) if value is _ABSENT else setattr(owner, name, value)
    except TypeError:
        # A native class refuses, though it looks its methods up as any other does. This is what `setattr` would do.
        [members] = gc.get_referents(vars(owner))
        members.pop(name) if value is _ABSENT else members.__setitem__(name, value)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
