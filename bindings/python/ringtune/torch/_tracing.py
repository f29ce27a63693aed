"""From a module to a workload, by timing its passes."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from ringtune._native import Error
from ringtune._sweep import Tensor, Workload
from ringtune.torch._batch import DATATYPES

_WARM_UP_STEPS = 2


def trace(
    module: torch.nn.Module,
    *inputs: object,
    name: str,
    loss: Callable[[Any], torch.Tensor] | None = None,
    parallelism: str = "Data",
    framework: str | None = None,
    steps: int = 7,
    **keyword_inputs: object,
) -> Workload:
    """Runs `module` on one rank's batch, and notes each gradient's size and when it is ready.

    Run it on the hardware, and with the threads, that the job has. The module's gradients and buffers, and
    the random state, are left as they were.

    Args:
        module: The model, not yet wrapped for distribution.
        inputs: Its arguments, as `keyword_inputs` are.
        name: The name that jobs will ask for its settings by.
        loss: From the module's output to a loss. By default that is the output's `loss`, or else the sum of
            its tensors.
        parallelism: "Data" or "Sharded".
        framework: Whose default buckets are to be beaten.
        steps: How many steps to take the median of.
    """
    if parallelism not in ("Data", "Sharded"):
        raise Error(f"parallelism: {parallelism!r} cannot be traced; choose from Data, Sharded")
    if steps < 1:
        raise Error(f"steps: {steps} is out of range; choose 1 or more")

    def forward() -> torch.Tensor:
        return (loss or _usual_loss)(module(*inputs, **keyword_inputs))

    with _restoring(module):
        # A lazy module has no parameters until it has run.
        forward()
        parameters = [one for one in module.parameters() if one.requires_grad and one.numel()]
        timed = [_time_step(parameters, forward) for _ in range(_WARM_UP_STEPS + steps)][_WARM_UP_STEPS:]

    forward_micros = statistics.median(micros for micros, _ in timed)
    seen = {index for _, ready in timed for index in ready}
    ready_at = {
        index: statistics.median(ready[index] for _, ready in timed if index in ready) for index in seen
    }
    order = sorted(ready_at, key=ready_at.__getitem__)
    tensors, earlier, total = [], 0.0, max(ready_at[order[-1]], 1e-3)
    for index in order:
        backward = ready_at[index] - earlier
        # A layer's share of the forward pass is taken to be its share of the backward pass.
        tensors.append(
            Tensor(parameters[index].nbytes, round(forward_micros * backward / total), round(backward))
        )
        earlier = ready_at[index]
    sizes: Counter[torch.dtype] = Counter()
    for index in order:
        sizes[parameters[index].dtype] += parameters[index].nbytes
    datatype = DATATYPES.get(sizes.most_common(1)[0][0].to_real())
    threads = torch.get_num_threads() if parameters[0].is_cpu else None
    return Workload(name, tensors[::-1], parallelism, framework, datatype, threads)


def _tensors_in(output: object) -> Iterator[torch.Tensor]:
    if isinstance(output, torch.Tensor):
        yield output
    elif isinstance(output, Mapping | list | tuple):
        for part in output.values() if isinstance(output, Mapping) else output:
            yield from _tensors_in(part)


def _usual_loss(output: object) -> torch.Tensor:
    own = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    sums = [one.sum().real for one in _tensors_in(output if own is None else own) if one.requires_grad]
    if not sums:
        raise Error("the module's output depends on no parameter that requires a gradient; pass loss")
    return sum(sums[1:], sums[0])


@contextmanager
def _restoring(module: torch.nn.Module) -> Iterator[None]:
    gradients = [(one, one.grad) for one in module.parameters()]
    buffers = [(one, one.clone()) for one in module.buffers() if not torch.nn.parameter.is_lazy(one)]
    gpus = {one.get_device() for one, _ in gradients if one.is_cuda}
    try:
        with torch.random.fork_rng(devices=sorted(gpus)), torch.enable_grad():
            yield
    finally:
        for parameter, gradient in gradients:
            parameter.grad = gradient
        for buffer, value in buffers:
            buffer.detach().copy_(value)


def _time_step(
    parameters: list[torch.nn.Parameter], forward: Callable[[], torch.Tensor]
) -> tuple[float, dict[int, float]]:
    """The forward pass's microseconds, and those from its end until each gradient is ready."""
    gpu = next((one.device for one in parameters if one.is_cuda), None)

    def now() -> Any:
        """On a GPU the host runs ahead, so the time must be the stream's."""
        if gpu is None:
            return time.perf_counter()
        return torch.cuda.current_stream(gpu).record_event(torch.cuda.Event(enable_timing=True))

    def micros(start: Any, end: Any) -> float:
        return float((end - start) * 1e6 if gpu is None else start.elapsed_time(end) * 1e3)

    ready: dict[int, Any] = {}
    with ExitStack() as hooks:
        for index, parameter in enumerate(parameters):
            parameter.grad = None
            hook = parameter.register_post_accumulate_grad_hook(
                lambda _, index=index: ready.update({index: now()})
            )
            hooks.callback(hook.remove)
        start, value = now(), forward()
        middle = now()
        value.backward()
    if not ready:
        raise Error("the loss depends on none of the module's parameters")
    if gpu is not None:
        torch.cuda.synchronize(gpu)
    return micros(start, middle), {index: micros(middle, end) for index, end in ready.items()}
