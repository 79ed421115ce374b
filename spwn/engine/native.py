"""This module adds what the `quickjs-ng` binding lacks: a module loader, promise tracking and interrupts.

The binding's extension exports the QuickJS C API, and this is the only file that calls it, through ctypes.

A user's code is entered through the C API too. The binding turns an exception into text while it holds the GIL, and
aborts the process if doing so calls back into Python, as reading an error's `stack` does here.
"""

import contextlib
import ctypes
import itertools
import json
import threading
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Protocol, cast

import _quickjs

from spwn.core.errors import SpwnError
from spwn.engine import crashes
from spwn.engine.bytecode import BytecodeCache, Code
from spwn.engine.importers import Importers

THREAD_STACK = 16 << 20
_JS_STACK = 4 << 20
_SMALL_HEAP = 1 << 20
_DEEPEST_IMPORT = 150
"""Each import in a chain nests five calls in Python, and a callback that overflows its stack would crash QuickJS."""
_FIRST_COLLECTION_BYTES = 512 << 10
_TAG_EXCEPTION = 6
_PROMISE_MADE = 0
_OFFERED = ("__receive", "__rejected", "__crashed", "__promiseMade", "__scriptRan")
_MODULE = 1
_COMPILE_SCRIPT = 32
_COMPILE_MODULE = _MODULE | _COMPILE_SCRIPT
_BYTECODE, _WITHOUT_SOURCE = 1, 1 << 4

RUNTIME_PREFIX = "spwn:runtime/"
"""The name of every module in `runtime/` starts with this prefix."""
_runtime_bytecode: dict[bytes, bytes] = {}
_package_bytecode = BytecodeCache()


class _Value(ctypes.Structure):
    _fields_ = (("payload", ctypes.c_uint64), ("tag", ctypes.c_int64))


class _ContextFields(ctypes.Structure):
    """This is the memory layout of a `_quickjs.Context`, after its Python object header.

    When JavaScript calls a Python function, the binding takes the GIL back with the thread state in `thread`.
    """

    _fields_ = (
        ("runtime", c_void_p),
        ("context", c_void_p),
        ("has_time_limit", c_int),
        ("time_limit", ctypes.c_long),
        ("thread", c_void_p),
    )


_UNDEFINED, _EXCEPTION = _Value(0, 3), _Value(0, _TAG_EXCEPTION)
_Normalize = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p, c_void_p)
_Load = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_void_p)
_Rejection = ctypes.CFUNCTYPE(None, c_void_p, _Value, _Value, c_bool, c_void_p)
_PromiseHook = ctypes.CFUNCTYPE(None, c_void_p, c_int)  # the arguments after these two are not needed
_Interrupt = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
_ALWAYS = _Interrupt(lambda _runtime, _opaque: 1)

_releasing_the_gil, _keeping_the_gil = ctypes.CDLL(_quickjs.__file__), ctypes.PyDLL(_quickjs.__file__)


def _bind(name: str, result: Any, *arguments: Any, runs_js: bool = False) -> Any:
    """Returns a function of the C API with its signature declared. With `runs_js`, a call to it releases the GIL.

    A function that allocates needs `runs_js` too. It can throw, which can run JavaScript, and the Python functions that
    JavaScript calls need the GIL to be free.
    """
    function = (_releasing_the_gil if runs_js else _keeping_the_gil)[name]
    function.restype, function.argtypes = result, arguments
    return function


_call = _bind("JS_Call", _Value, c_void_p, _Value, _Value, c_int, POINTER(_Value), runs_js=True)
_eval = _bind("JS_Eval", _Value, c_void_p, c_char_p, c_size_t, c_char_p, c_int, runs_js=True)
_eval_compiled = _bind("JS_EvalFunction", _Value, c_void_p, _Value, runs_js=True)
_run_job = _bind("JS_ExecutePendingJob", c_int, c_void_p, POINTER(c_void_p), runs_js=True)
_string = _bind("JS_NewStringLen", _Value, c_void_p, c_char_p, c_size_t, runs_js=True)
_read_object = _bind("JS_ReadObject", _Value, c_void_p, c_char_p, c_size_t, c_int, runs_js=True)
_write_object = _bind("JS_WriteObject", c_void_p, c_void_p, POINTER(c_size_t), _Value, c_int, runs_js=True)
_free_memory = _bind("js_free", None, c_void_p, c_void_p)
_dup = _bind("JS_DupValue", _Value, c_void_p, _Value)
_free = _bind("JS_FreeValue", None, c_void_p, _Value)
_throw = _bind("JS_Throw", _Value, c_void_p, _Value)
_take_exception = _bind("JS_GetException", _Value, c_void_p)
_runtime_of = _bind("JS_GetRuntime", c_void_p, c_void_p)
_set_interrupt = _bind("JS_SetInterruptHandler", None, c_void_p, c_void_p, c_void_p)
_set_stack = _bind("JS_SetMaxStackSize", None, c_void_p, c_size_t)
_set_loader = _bind("JS_SetModuleLoaderFunc", None, c_void_p, c_void_p, _Load, c_void_p)
_set_tracker = _bind("JS_SetHostPromiseRejectionTracker", None, c_void_p, c_void_p, c_void_p)
_set_promise_hook = _bind("JS_SetPromiseHook", None, c_void_p, c_void_p, c_void_p)
_is_job_pending = _bind("JS_IsJobPending", c_bool, c_void_p)
_strdup = _bind("js_strdup", c_void_p, c_void_p, c_char_p, runs_js=True)
_threshold = _bind("JS_GetGCThreshold", c_size_t, c_void_p)
_set_threshold = _bind("JS_SetGCThreshold", None, c_void_p, c_size_t)
_update_stack_top = _bind("JS_UpdateStackTop", None, c_void_p)


_this_thread = ctypes.PYFUNCTYPE(c_void_p)(("PyThreadState_Get", ctypes.pythonapi))


def start_thread(target: Callable[[], None], name: str = "sandbox") -> None:
    """Starts a thread that is fit to run QuickJS.

    Its stack is large, since deep recursion on a small one would crash the process. It is a daemon, since some of
    QuickJS's native loops cannot be stopped.
    """
    threading.stack_size(THREAD_STACK)
    threading.Thread(target=crashes.run_with_signal_stack, args=[target], name=name, daemon=True).start()


def new_context() -> Any:
    context = _quickjs.Context()
    context.set_max_stack_size(_JS_STACK)
    return context


class Loader(Protocol):
    """A loader turns an import into a module's name, and that name into JavaScript."""

    def resolve(self, importer: str, specifier: str) -> str: ...

    def load(self, name: str) -> str: ...

    def load_script(self, name: str) -> str: ...

    def is_in_package(self, name: str) -> bool: ...

    def check_syntax(self, name: str, code: str) -> None:
        """Is given code that failed to compile, and may raise a better error than QuickJS's own."""


class Runtime:
    """This is one QuickJS runtime, with its heap limit, its modules and its queue of promise jobs.

    Each of `functions` becomes a global that takes and returns text. The module `entry`, in `runtime/`, is then
    imported, and defines the functions through which messages come in.

    Only `interrupt` and `kill` may be called from a thread other than the one that made the runtime, or that last
    called `move_here`.
    """

    def __init__(
        self, loader: Loader, functions: Mapping[str, Callable[..., str | None]], heap_bytes: int, entry: str
    ) -> None:
        self._interrupted = False
        self._killed = False
        self._worth_collecting = _SMALL_HEAP
        self._loader = loader
        self._unhandled: dict[int, tuple[_Value, _Value]] = {}
        self._importers = Importers()
        self._unusable: dict[bytes, _Value] = {}
        """The modules that import one which failed to load, each with that failure's error."""
        self._closing = threading.Lock()
        self._owner = new_context()
        self._hard_limit = heap_bytes * 3 // 2
        self._owner.set_memory_limit(self._hard_limit)
        own: dict[str, Callable[..., object]] = {
            "__watchPromises": self._watch_promises,
            "__hasJobs": self._has_jobs,
            "__importNow": self._import_now,
            "__runScript": self._run_script,
        }
        for name, function in {**functions, **own}.items():
            self._owner.add_callable(name, function)
        fields = self._fields = _ContextFields.from_address(id(self._owner) + object.__basicsize__)
        self._runtime, self._context = fields.runtime, fields.context
        if _runtime_of(self._context) != self._runtime or fields.thread:
            raise SpwnError("internal", "this is not the build of quickjs-ng that spwn needs; install spwn again")
        fields.thread = _this_thread()
        self._callbacks: tuple[Any, ...] = (_Normalize(self._resolve), _Load(self._load), _Rejection(self._track))
        self._promise_hook: Any = None
        _set_tracker(self._runtime, self._callbacks[2], None)
        self._load_entry(entry)
        self._offered = [self._evaluate(name) for name in _OFFERED]
        self._receive, self._rejected, self._crashed, self._promise_made, self._script_ran = self._offered
        self._drop(self._evaluate(", ".join(f"delete {name}" for name in _OFFERED)))

    def receive(self, text: bytes) -> None:
        """Passes a message to the JavaScript side, and runs until no promise job is ready.

        Rejections that nothing has handled by then are reported to that side. Raises `MemoryError` if the heap is full.
        """
        if not self._invoke(self._receive, _string(self._context, text, len(text))):
            self._report_crash()
        self._run_jobs()
        while self._unhandled and not self._killed:
            promise, reason = self._unhandled.pop(next(iter(self._unhandled)))
            self._drop(promise)
            if not self._invoke(self._rejected, reason):
                self._report_crash()
            self._run_jobs()
        if self.is_over_its_limit():
            raise MemoryError
        with self._closing:
            if self._interrupted and not self._killed:
                self._interrupted = False
                _set_interrupt(self._runtime, None, None)

    def is_over_its_limit(self) -> bool:
        """Returns whether the live heap has ever exceeded its limit, even if that memory has since been freed.

        A failed allocation cannot be relied on to report this: the error, or the promise reaction that would carry it,
        needs memory too. But after each collection QuickJS schedules the next at 1.5 times the live heap, so that
        threshold serves as a high-water mark. The hard limit is set at the same multiple of the heap's limit, so the
        mark has always moved by the time that the hard limit is reached.
        """
        return bool(_threshold(self._runtime) >= self._hard_limit)

    @property
    def heap_bytes(self) -> int:
        """Returns roughly how many bytes were live at the last garbage collection."""
        return int(_threshold(self._runtime)) * 2 // 3

    def move_here(self) -> None:
        """Hands the runtime to the calling thread, once the one that had it has finished with it."""
        self._fields.thread = _this_thread()
        with self._closing:
            _update_stack_top(self._runtime)

    def collect_if_grown(self) -> None:
        """Collects garbage if the heap has grown since the last time, so that `heap_bytes` tells what is still live."""
        if self.heap_bytes > self._worth_collecting:
            _set_threshold(self._runtime, 0)  # the next object starts a collection, which also sets the threshold anew
            self._drop(self._evaluate("({})"))
            self._worth_collecting = max(self.heap_bytes, _SMALL_HEAP)

    def interrupt(self) -> None:
        """Ends the code that is running now, with an error that a `catch` block cannot catch."""
        with self._closing:
            if self._owner:
                self._interrupted = True
                _set_interrupt(self._runtime, _ALWAYS, None)

    def kill(self) -> None:
        """Ends the code that is running now, and lets no more run.

        Code can outlive an interrupt inside a Promise executor, which catches it. So the stack limit is also cut to one
        byte, and every later call fails.
        """
        self._killed = True
        self.interrupt()
        with self._closing:
            if self._owner:
                _set_stack(self._runtime, 1)

    def close(self) -> None:
        _set_tracker(self._runtime, None, None)
        self._watch_promises(False)
        self._drop(*self._offered, *self._unusable.values())
        self._drop(*itertools.chain(*self._unhandled.values()))
        with self._closing:
            owner, self._owner = self._owner, None
        # With no thread state, the binding knows that the GIL is held as it frees the Python functions.
        self._fields.thread = None
        del owner
        self._callbacks, self._promise_hook = (), None

    def _load_entry(self, entry: str) -> None:
        """Imports spwn's own modules. QuickJS can resolve their paths by itself, and they leave no garbage."""
        _set_loader(self._runtime, None, self._callbacks[1], None)
        _set_threshold(self._runtime, _FIRST_COLLECTION_BYTES)
        self._drop(self._evaluate(f"import('./{entry}')"))
        self._run_jobs()
        _set_loader(self._runtime, *self._callbacks[:2], None)

    def _invoke(self, function: _Value, argument: _Value) -> bool:
        """Calls a JavaScript function and frees `argument`. Returns False, with the exception pending, if it threw."""
        if argument.tag == _TAG_EXCEPTION:
            return False
        result: _Value = _call(self._context, function, _UNDEFINED, 1, argument)
        self._drop(argument, result)
        return bool(result.tag != _TAG_EXCEPTION)

    def _run_jobs(self) -> None:
        context = ctypes.pointer(c_void_p())
        while not self._killed and (ran := _run_job(self._runtime, context)):
            if ran < 0:
                self._report_crash()

    def _report_crash(self) -> None:
        """Reports to the JavaScript side the pending exception, which reached no `catch` block and no promise."""
        thrown = _take_exception(self._context)
        if self._interrupted:
            self._drop(thrown)
        elif not self._invoke(self._crashed, thrown) and not self._interrupted:
            raise MemoryError

    def _resolve(self, _context: int, importer: bytes, specifier: bytes, _opaque: int) -> int | None:
        try:
            name = self._loader.resolve(importer.decode(), specifier.decode(errors="replace")).encode()
        except Exception as error:
            self._fail(error)
            return None
        if name in self._unusable:
            _throw(self._context, _dup(self._context, self._unusable[name]))
            return None
        self._importers.note(importer, name)
        copy: int | None = _strdup(self._context, name)
        return copy

    def _load(self, _context: int, name: bytes, _opaque: int) -> int | None:
        self._importers.loading.append(name)
        try:
            if len(self._importers.loading) > _DEEPEST_IMPORT:
                raise SpwnError("too-large", f"{name.decode()} ends a chain of more than {_DEEPEST_IMPORT} imports")
            module = self._compile(name)
        except Exception as error:
            self._fail(error)
            module = _EXCEPTION
        self._importers.loading.pop()
        if module.tag == _TAG_EXCEPTION:
            thrown = _take_exception(self._context)
            for above in self._importers.loaded_above(name) - self._unusable.keys():
                self._unusable[above] = _dup(self._context, thrown)
            _throw(self._context, thrown)
            return None
        self._drop(module)  # the runtime's list of modules still holds a reference to the module
        pointer: int = module.payload
        return pointer

    def _compile(self, name: bytes) -> _Value:
        """Compiles the module with this name.

        The modules in `runtime/` are parsed once for the whole process. They are kept as bytecode with no source, which
        also takes much less memory in each runtime.
        """
        if bytecode := _runtime_bytecode.get(name):
            return self._from_bytecode(bytecode)
        code = Code(name, self._loader.load(name.decode()), _COMPILE_MODULE)
        module = self._parse_once(code) if self._loader.is_in_package(name.decode()) else self._parse(code)
        if module.tag == _TAG_EXCEPTION:
            self._loader.check_syntax(name.decode(), code.text)
        elif name.startswith(RUNTIME_PREFIX.encode()) and (bytecode := self._to_bytecode(module, _WITHOUT_SOURCE)):
            _runtime_bytecode[name] = bytecode
        return module

    def _parse(self, code: Code) -> _Value:
        text = code.text.encode()
        return cast(_Value, _eval(self._context, text, len(text), code.name, code.flags))

    def _parse_once(self, code: Code) -> _Value:
        """Compiles a file of a package. Its bytecode keeps the source, which a function's `toString` gives."""
        if bytecode := _package_bytecode.get(code):
            return self._from_bytecode(bytecode)
        compiled = self._parse(code)
        if compiled.tag != _TAG_EXCEPTION and (bytecode := self._to_bytecode(compiled)):
            _package_bytecode.keep(code, bytecode)
        return compiled

    def _from_bytecode(self, bytecode: bytes) -> _Value:
        return cast(_Value, _read_object(self._context, bytecode, len(bytecode), _BYTECODE))

    def _to_bytecode(self, compiled: _Value, flags: int = 0) -> bytes | None:
        size = c_size_t()
        if not (written := _write_object(self._context, size, compiled, _BYTECODE | flags)):
            return None
        bytecode = ctypes.string_at(written, size.value)
        _free_memory(self._context, written)
        return bytecode

    def _track(self, _context: int, promise: _Value, reason: _Value, handled: bool, _opaque: int) -> None:
        """Records a rejected promise that has no handler, and forgets it again if it is given one."""
        if not handled:
            self._unhandled[promise.payload] = _dup(self._context, promise), _dup(self._context, reason)
            return
        with contextlib.suppress(KeyError):
            self._drop(*self._unhandled.pop(promise.payload))

    def _import_now(self, path: str) -> None:
        """Runs a module of `runtime/` before returning, as `import()` cannot, and gives it to `runtime/lazy.js`."""
        name, specifier = json.dumps(path), json.dumps(f"./{path}")
        code = f"import * as it from {specifier}; import {{ noteLoaded }} from './lazy.js'; noteLoaded({name}, it);"
        # The binding clears this field while JavaScript is calling Python, but the module may call Python in its turn.
        self._fields.thread = _this_thread()
        result = self._evaluate(code, _MODULE)
        self._drop(_take_exception(self._context) if result.tag == _TAG_EXCEPTION else result)
        self._fields.thread = None

    def _run_script(self, name: str) -> None:
        """Runs the script of a CommonJS file, and gives its value, or what it threw, to `runtime/lazy.js`."""
        self._fields.thread = _this_thread()
        with contextlib.suppress(KeyError, SpwnError):  # `require` has refused such a name already
            value = self._parse_once(Code(name.encode(), self._loader.load_script(name), _COMPILE_SCRIPT))
            if value.tag != _TAG_EXCEPTION:
                value = _eval_compiled(self._context, value)
            if value.tag == _TAG_EXCEPTION:
                value = _take_exception(self._context)
            if not self._invoke(self._script_ran, value):
                self._drop(_take_exception(self._context))
        self._fields.thread = None

    def _has_jobs(self) -> bool:
        return bool(_is_job_pending(self._runtime))

    def _watch_promises(self, on: bool) -> None:
        """Starts or stops telling `runtime/context.js` of each promise that is made."""
        if on and not self._promise_hook:
            self._promise_hook = _PromiseHook(self._on_promise)
        _set_promise_hook(self._runtime, self._promise_hook if on else None, None)

    def _on_promise(self, _context: int, event: int) -> None:
        # A hook cannot throw. Whatever made the call fail, a full stack or an interrupt, also ends the code around it.
        if event == _PROMISE_MADE and not self._invoke(self._promise_made, _UNDEFINED):
            self._drop(_take_exception(self._context))

    def _fail(self, error: Exception) -> None:
        """Throws a Python error into JavaScript, as an `Error` with the fields of a `SpwnError`."""
        known = SpwnError.of(error).to_json()
        fields = json.dumps({**known, "stack": f"{known.get('name', 'Error')}: {known['message']}"})
        thrown = self._evaluate(f"Object.assign(new Error(), {fields})")
        if thrown.tag != _TAG_EXCEPTION:
            _throw(self._context, thrown)

    def _evaluate(self, script: str, flags: int = 0) -> _Value:
        value: _Value = _eval(self._context, script.encode(), len(script), f"{RUNTIME_PREFIX}native".encode(), flags)
        return value

    def _drop(self, *values: _Value) -> None:
        for value in values:
            _free(self._context, value)
