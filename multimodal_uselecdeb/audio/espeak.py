"""Speech from espeak-ng, the same every time."""

import _ctypes
import ctypes
import os
import threading
from typing import Any

import espeakng_loader
import numpy as np

from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples
from multimodal_uselecdeb.errors import UselecdebError

# From speak_lib.h.
_SYNCHRONOUS, _DONT_EXIT, _RATE, _BY_CHARACTER, _UTF8 = 2, 0x8000, 1, 1, 1
SPEEDS = range(80, 450)
_BUFFER_MILLISECONDS = 2000
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
_unload = getattr(_ctypes, "FreeLibrary" if os.name == "nt" else "dlclose")
_in_use = threading.Lock()


def speak(text: str, voice: str, speed: int) -> Samples:
    """The library is loaded anew each time, at 3 ms: its statics carry over from one sentence to the next."""
    with _in_use:
        library = ctypes.CDLL(espeakng_loader.get_library_path())
        try:
            return _speak(library, text, voice, speed)
        finally:
            _unload(library._handle)


def _speak(library: Any, text: str, voice: str, speed: int) -> Samples:
    pieces = []

    def collect(samples: int | None, count: int, events: int | None) -> int:
        if samples:
            pieces.append(ctypes.string_at(samples, 2 * count))
        return 0

    data = espeakng_loader.get_data_path()
    if (
        library.espeak_Initialize(_SYNCHRONOUS, _BUFFER_MILLISECONDS, os.fsencode(data), _DONT_EXIT)
        != SAMPLE_RATE
    ):
        raise UselecdebError(
            f"espeak-ng cannot read its data in {data}. It needs a path under 160 characters."
        )
    try:
        callback, encoded = _Callback(collect), text.encode() + b"\0"
        library.espeak_SetSynthCallback(callback)
        library.espeak_ng_SetRandSeed(ctypes.c_long(1))
        if (
            library.espeak_SetVoiceByName(voice.encode())
            or library.espeak_SetParameter(_RATE, speed, 0)
            or library.espeak_Synth(
                encoded, ctypes.c_size_t(len(encoded)), 0, _BY_CHARACTER, 0, _UTF8, None, None
            )
        ):
            raise UselecdebError(f"espeak-ng could not say {text!r} in the voice {voice!r}.")
    finally:
        library.espeak_Terminate()
    return np.divide(np.frombuffer(b"".join(pieces), dtype=np.int16), 2**15, dtype=np.float32)
