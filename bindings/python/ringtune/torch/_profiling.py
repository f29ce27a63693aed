"""Shows calls in `torch.profiler`, as Gloo's are shown."""

import threading
from collections.abc import Sequence

import torch

is_profiling = torch._C._autograd._profiler_enabled


class Span:
    """An event such as `ringtune:all_reduce`, from a call's start to its end, with its inputs' shapes."""

    def __init__(self, name: str, inputs: Sequence[torch.Tensor]) -> None:
        self._ended: torch.futures.Future[None] = torch.futures.Future()
        self._thread, self._lock = threading.get_ident(), threading.Lock()
        record = torch.autograd._record_function_with_args_enter(name, *inputs)  # type: ignore[attr-defined]
        # The future takes this thread's profiler along to whichever thread completes it.
        torch.ops.profiler._call_end_callbacks_on_jit_fut._RecordFunction(record, self._ended)

    def finish(self) -> None:
        with self._lock:
            if self._ended.done():
                return
            if threading.get_ident() != self._thread:
                self._ended.set_result(None)
                return
            # An event that ends on its own thread would count as the parent of all that ran meanwhile.
            other = threading.Thread(target=self._ended.set_result, args=(None,))
            other.start()
            other.join()
