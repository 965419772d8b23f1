"""The user's own function as a Model, so that it is stored, budgeted and resumed like any other."""

import asyncio
import contextvars
import dis
import hashlib
import importlib
import importlib.util
import inspect
import json
import re
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

from misjudge.core import InputError, did_you_mean
from misjudge.core.images import restored
from misjudge.core.text import as_text
from misjudge.core.threads import DaemonThreads
from misjudge.models.base import Model, Reply, Request
from misjudge.models.secrets import Secrets

TIMEOUT = 120.0
_ASSIGNMENTS = ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL")
_LONGEST_ERROR = 1000
_LOOP_ERROR = re.compile(r"Event loop is closed|to a different (event )?loop|used inside a task")
_OTHER_LOOP = (
    "The judge's client was first used on another event loop, such as a notebook's own or another "
    "Reward's. Give the judge a new client that nothing else uses. "
)


class Wrapper(ABC):
    """A function of ours around the user's judge. Its `code` stands in for a fingerprint."""

    code: str

    @abstractmethod
    def __call__(self, *args: Any, **fields: Any) -> Any: ...


class FunctionModel(Model):
    takes_images = True

    def __init__(self, function: Callable[..., Any], name: str, timeout: float | None) -> None:
        self._function, self._timeout = function, timeout or TIMEOUT
        self._threads, self._secrets = DaemonThreads(), Secrets.of_environment()
        stated = getattr(function, "version", None)
        version = None if stated is None else str(stated)
        self.reusable = version is not None
        if isinstance(function, Wrapper):
            code = function.code
        else:
            code = fingerprint(function, whole_file=not self.reusable)
        self.identity = {"provider": "python", "model": name, "version": version, "code": code}

    async def __call__(self, request: Request) -> Reply:
        arguments, images = request.arguments, request.images
        arguments = restored(arguments, images) if images else arguments
        # A copy, since a function that appends to a list would change the case for later trials.
        call = asyncio.ensure_future(self._call(deepcopy(arguments)))
        try:
            await asyncio.wait([call], timeout=self._timeout)
        finally:
            timed_out = call.cancel()
        if timed_out:
            return Reply("error", f"No result within {self._timeout:g} s, which --timeout sets.")
        return Reply("error", "It was cancelled.") if call.cancelled() else call.result()

    async def _call(self, arguments: Mapping[str, Any]) -> Reply:
        # A thread starts with no context variables, and some libraries keep their client in one.
        call = partial(contextvars.copy_context().run, partial(self._call_safely, arguments))
        try:
            is_async = inspect.iscoroutinefunction(self._function)
            result = call() if is_async else await self._threads.run(call)
            if inspect.isawaitable(result):
                result = await result
        except (Exception, SystemExit) as error:
            result = self._failure(error)
        return result if isinstance(result, Reply) else self._reply(result)

    def _call_safely(self, arguments: Mapping[str, Any]) -> Any:
        """Returns any exception as a Reply, because SystemExit would end the event loop."""
        try:
            return self._function(**arguments)
        except BaseException as error:
            return self._failure(error)

    def _failure(self, error: BaseException) -> Reply:
        cause = self._secrets.hide_in_reply(f"{type(error).__name__}: {error}")
        return Reply("error", _OTHER_LOOP * _is_of_another_loop(error) + cause[:_LONGEST_ERROR])

    def _reply(self, result: Any) -> Reply:
        try:
            # Through JSON, so that a fresh result and a stored one are the same.
            data = json.loads(self._secrets.hide_in_reply(json.dumps(result, default=_to_json)))
        except Exception:  # `_to_json` runs the result's own methods.
            return Reply("error", f"It returned a {type(result).__name__}, which is not a verdict.")
        return Reply(text=as_text(data), data=data).within_limit()

    async def close(self) -> None:
        self._threads.shutdown()


def _is_of_another_loop(error: BaseException) -> bool:
    """A client may wrap asyncio's error in one of its own, so its causes are read too."""
    return bool(_LOOP_ERROR.search("".join(traceback.format_exception(error, limit=0))))


def _to_json(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    # NumPy and torch scalars, and pydantic models.
    for method in ("item", "model_dump"):
        if callable(convert := getattr(value, method, None)):
            return convert()
    raise TypeError


def fingerprint(function: Callable[..., Any], *, whole_file: bool) -> str:
    """A digest of a function, so that an edited function is never answered from the store.

    It covers its source, and the plain values that it holds, closes over or reads as globals.
    """
    values: dict[str, Any] = {}
    while isinstance(function, partial):
        values = {**function.keywords, **values, f"args {len(values)}": repr(function.args)}
        function = function.func
    owner = getattr(function, "__self__", function)
    values |= getattr(owner, "__dict__", {})
    inner = inspect.unwrap(getattr(function, "__func__", function))
    inner = inner if inspect.isroutine(inner) else type(inner).__call__
    if not inspect.isfunction(inner):
        return hashlib.sha256(repr(function).encode()).hexdigest()[:16]
    try:
        source = inspect.getsource((inspect.getmodule(inner) or inner) if whole_file else inner)
    except (OSError, TypeError):
        steps = dis.get_instructions(inner)
        source = repr([(step.opname, step.argrepr.partition(" at 0x")[0]) for step in steps])
    scope = inspect.getclosurevars(inner)
    values |= {**scope.globals, **scope.nonlocals, **(inner.__kwdefaults__ or {})}
    values |= {f"default {place}": value for place, value in enumerate(inner.__defaults__ or ())}
    # A variable that the function assigns is state, such as a call counter, and not a setting.
    state = {step.argval for step in dis.get_instructions(inner) if step.opname in _ASSIGNMENTS}
    return code_digest(source, {k: v for k, v in values.items() if k not in state})


def code_digest(source: str, values: Mapping[str, Any]) -> str:
    plain = {k: v for k, v in values.items() if isinstance(v, str | int | float)}
    return hashlib.sha256(repr((source, sorted(plain.items()))).encode()).hexdigest()[:16]


def load_object(where: str, name: str, folder: Path) -> Any:
    """What a file or a module calls `name`."""
    module = load_module(where, folder, f"{where}:{name}")
    if not hasattr(module, name):
        raise InputError(f"{where} has no function '{name}'.{did_you_mean(name, dir(module))}")
    return getattr(module, name)


def load_module(where: str, folder: Path, target: str) -> Any:
    """Imports a file or a module by name. `target` is what the user wrote, for errors."""
    is_file = where.endswith(".py")
    path = (folder / Path(where).expanduser()).resolve()
    if is_file and not path.is_file():
        raise InputError(f"python:{target}: there is no file {folder / where}.")
    # As when Python runs a script, the judge can import the files in its own folder.
    for search_path in [path.parent] if is_file else [Path.cwd(), folder.resolve()]:
        if str(search_path) not in sys.path:
            sys.path.insert(0, str(search_path))
    try:
        return _import_file(path) if is_file else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        cause = Secrets.of_environment().hide_in_reply(f"{type(error).__name__}: {error}")
        raise InputError(f"python:{target}: importing {where} failed with {cause}") from error


def _import_file(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"misjudge_judge_{path.stem}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Compiled from the source, since cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
