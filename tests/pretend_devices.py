"""GPUs without a GPU: tensors stay on the CPU and carry a label, and what a real device would reject is rejected."""

from collections import Counter

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CPU = torch.device("cpu")
# They need the values on the CPU, or make a shape that depends on the values.
WAITING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "unique", "nonzero"}
INDEXING = {"__getitem__", "__setitem__"}


class WrongDevice(AssertionError):
    pass


def device_of(tensor):
    return vars(tensor).get("pretend_device", CPU)


def put_on(device, value):
    if isinstance(value, torch.Tensor):
        if device.type == "mps" and value.dtype == torch.float64:
            raise WrongDevice("MPS has no float64")
        vars(value)["pretend_device"] = device
    return value


def place(module, device):
    for tensor in [*module.parameters(), *module.buffers()]:
        put_on(torch.device(device), tensor)
    return module


def spread(module, blocks, first, second):
    """The later half of the blocks goes to the second device. As under accelerate, inputs follow a block."""
    place(module, first)
    for block in blocks[len(blocks) // 2 :]:
        place(block, second).register_forward_pre_hook(lambda _, *given: _moved(given, second), with_kwargs=True)
    module.get_decoder().norm.register_forward_pre_hook(lambda _, given: _moved(given, first))
    return module


def _moved(values, device):
    return tree_map(lambda value: value.to(device) if isinstance(value, torch.Tensor) else value, values)


class PretendDevices(TorchFunctionMode):
    """`stalls` counts, by operation, the copies to and from the CPU and the waits for a result."""

    def __init__(self):
        super().__init__()
        self.stalls = Counter()

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "as_tensor") and isinstance(args[0], torch.Tensor):
            return self._transfer(function, args, kwargs)
        if name.startswith(("_foreach_", "_fused_")):  # torch has grouped their tensors by the real device.
            return function(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if name in INDEXING:
            tensors = self._indexing(name, *args)
        # A number on the CPU may meet any device.
        devices = {device_of(tensor) for tensor in tensors if tensor.ndim or device_of(tensor) != CPU}
        if len(devices) > 1:
            raise WrongDevice(f"{name} mixes {sorted(map(str, devices))}")
        device = devices.pop() if devices else CPU
        if kwargs.get("device") is not None:
            device, kwargs["device"] = torch.device(kwargs["device"]), CPU
        if device != CPU and name in ("numpy", "__array__"):
            raise WrongDevice(f"{name} of a tensor on {device}")
        if device != CPU and name in WAITING | {"tensor", "as_tensor", "new_tensor"}:
            self.stalls[name] += 1
        result = function(*args, **kwargs)
        for leaf in tree_leaves(result) if device != CPU else ():
            put_on(device, leaf)
        return result

    def _attribute(self, getter, tensor):
        name, device = getter.__self__.__name__, device_of(tensor)
        if name == "device":
            return device
        return put_on(device, getter(tensor))

    def _transfer(self, function, args, kwargs):
        tensor, source = args[0], device_of(args[0])
        target, dtype = CPU if function.__name__ == "cpu" else source, tensor.dtype
        for value in [*args[1:], *kwargs.values()]:
            if isinstance(value, torch.Tensor):
                target, dtype = device_of(value), value.dtype
            elif isinstance(value, str | torch.device):
                target = torch.device(value)
            elif isinstance(value, torch.dtype):
                dtype = value
        if source != target and CPU in (source, target):
            self.stalls["download" if target == CPU else "upload"] += 1
        return put_on(target, tensor.to(dtype, copy=source != target or kwargs.get("copy", False)))

    def _indexing(self, name, tensor, index, value=None):
        """An index may come from the CPU, at a price. Returns the tensors that must share a device."""
        together = [tensor, *([value] if isinstance(value, torch.Tensor) else [])]
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, torch.Tensor) and device_of(part) != CPU:
                together.append(part)
                self.stalls[name] += part.dtype == torch.bool
            elif hasattr(part, "__len__") and device_of(tensor) != CPU:
                self.stalls[name] += 1
        return together
