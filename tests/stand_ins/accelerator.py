"""A device on the CPU whose work is done only when it is waited for, and the packages that lead to one.

Values are computed at once, but the books are a real device's. A lazy one notes operations, and when it is told to
start, it drops those whose results nothing holds and compiles the rest as one graph.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


@dataclass(eq=False)
class Operation:
    name: str
    layout: tuple
    needs: list


@dataclass
class Accelerator:
    kind: str
    is_lazy: bool = False
    is_taken: bool = False
    full: Exception | None = None
    """What it raises when it is next given work."""
    noted: list = field(default_factory=list)
    started: Counter = field(default_factory=Counter)
    done: Counter = field(default_factory=Counter)
    graphs: list = field(default_factory=list)
    waits: int = 0
    writers: dict = field(default_factory=dict)
    """The last operation that wrote to each storage on the device."""

    @property
    def is_busy(self):
        return bool(self.noted or self.started)

    def start(self):
        kept = set()
        wanted = [writer for storage, writer in self.writers.items() if writer and not storage.expired()]
        while wanted:
            operation = wanted.pop()
            if operation not in kept:
                kept.add(operation)
                wanted += operation.needs
        graph = [operation for operation in self.noted if operation in kept]
        self.writers = {storage: None for storage in self.writers if not storage.expired()}
        self.noted = []
        if graph:
            self._run([operation.name for operation in graph])
            self.graphs.append(tuple((operation.name, operation.layout) for operation in graph))

    def wait(self):
        self.waits += 1
        self.done, self.started = self.done + self.started, Counter()

    def holds(self, tensor):
        return _storage(tensor) in self.writers

    def note(self, name, inputs, outputs):
        if not self.is_lazy:
            self._run([name])
            self.writers.update(dict.fromkeys(map(_storage, outputs)))
            return
        needs = [self.writers.get(_storage(tensor)) for tensor in inputs]
        layout = tuple((tuple(tensor.shape), tensor.storage_offset()) for tensor in inputs)
        self.noted.append(Operation(name, layout, list(filter(None, needs))))
        self.writers.update(dict.fromkeys(map(_storage, outputs), self.noted[-1]))

    def _run(self, names):
        if self.full:
            raise self.full
        self.started.update(names)


def _storage(tensor):
    return StorageWeakRef(tensor.untyped_storage())


def _tensors(*values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


class _Moves(TorchFunctionMode):
    def __init__(self, device):
        super().__init__()
        self._device = device

    def __torch_function__(self, function, types, arguments=(), options=None):
        device, options = self._device, options or {}
        places = [value for value in (*arguments[1:], options.get("device")) if isinstance(value, (str, torch.device))]
        if not any(str(place).partition(":")[0] == device.kind for place in places):
            return function(*arguments, **options)
        if function is torch._C._nn._parse_to:
            return function(*arguments, **options)
        assert device.is_taken, "a tensor was sent to a device that this process had not chosen"
        arguments = ["cpu" if any(value is place for place in places) else value for value in arguments]
        options = {**options, "device": "cpu"} if "device" in options else options
        result = function(*arguments, **options)
        if not device.holds(result):
            result = result.clone()
            device.writers[_storage(result)] = None
        return result


class _Operations(TorchDispatchMode):
    def __init__(self, device):
        super().__init__()
        self._device = device

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        device, options = self._device, options or {}
        result = function(*arguments, **options)
        inputs = _tensors(arguments, {name: value for name, value in options.items() if name != "out"})
        name = function.overloadpacket.__name__
        if function.is_view or not any(map(device.holds, inputs)):
            return result
        if name == "_local_scalar_dense":
            device.start()
            device.wait()
        else:
            device.note(name, inputs, _tensors(result) or _tensors(arguments[0]))
        return result


@contextmanager
def running(device, monkeypatch, autocasts=(torch.bfloat16, torch.float16)):
    class Autocast(torch.autocast):
        def __init__(self, device_type, dtype=None, enabled=True, cache_enabled=None):
            is_there = device_type == device.kind and dtype in autocasts
            super().__init__("cpu", dtype, enabled and is_there, cache_enabled)

    monkeypatch.setattr(torch, "autocast", Autocast)
    with _Moves(device), _Operations(device):
        yield device


class Packages:
    """Makes each module when it is first imported, so that one which was never imported has had no effect."""

    def __init__(self, monkeypatch, makers):
        self._monkeypatch, self._makers = monkeypatch, makers
        monkeypatch.setattr(sys, "meta_path", [self, *sys.meta_path])

    def find_spec(self, name, path=None, target=None):
        is_ours = any(f"{known}.".startswith(f"{name}.") for known in self._makers)
        return ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        del sys.modules[module.__name__]
        self._monkeypatch.setitem(sys.modules, module.__name__, module)
        vars(module).update(self._makers.get(module.__name__, dict)())


def gloo_as(name):
    """Register a vendor's collectives. This cannot be undone, so only a process that will end may do it."""
    torch.distributed.Backend.register_backend(name, torch.distributed.ProcessGroupGloo, devices=["cpu"])
