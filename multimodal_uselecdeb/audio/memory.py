"""Running out of memory, on a GPU or on the host, as a message that says what to change."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from multimodal_uselecdeb.errors import UselecdebError

# Only torch's own pool of GPU memory has an error class. The driver, its libraries and the CPU have words.
_GPU_SIGNS = ("CUDA out of memory", "CUDA error: out of memory", "_ALLOC_FAILED")
_HOST_SIGNS = ("DefaultCPUAllocator", "std::bad_alloc", "Cannot allocate memory")


class OutOfMemoryError(UselecdebError):
    pass


def exhausted_by(error: BaseException) -> str | None:
    """What ran out of memory, if that is the error."""
    text = str(error) if isinstance(error, RuntimeError) else ""
    if isinstance(error, RuntimeError) and type(error).__name__ == "OutOfMemoryError":
        return "GPU"
    if any(sign in text for sign in _GPU_SIGNS):
        return "GPU"
    is_host = isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
    return "machine" if is_host or any(sign in text for sign in _HOST_SIGNS) else None


@contextmanager
def memory_advice(advice: str, on_gpu: str = "") -> Iterator[None]:
    """`advice` follows the cause in the message, and then `on_gpu` if it was the GPU's memory."""
    try:
        yield
    except Exception as error:
        if not (place := exhausted_by(error)):
            raise
        message = f"The {place} ran out of memory. {advice} {on_gpu if place == 'GPU' else ''}"
        raise OutOfMemoryError(message.strip()) from error
