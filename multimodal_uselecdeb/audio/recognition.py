"""English speech to text, by Whisper."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from multimodal_uselecdeb.audio.cpu_linear import fast_linear
from multimodal_uselecdeb.audio.hub import loading
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples
from multimodal_uselecdeb.audio.speech_models import WINDOW_SECONDS, SpeechModel
from multimodal_uselecdeb.errors import UselecdebError

_ROLE = "recogniser"
# Whisper makes words up for silence, so a window is not shown to it unless some tenth of a second
# is louder than this, which is -60 dB.
_QUIETEST_SPEECH = 1e-3
# Whisper's own rule for noise: text is dropped if the chance that nobody speaks is above the first,
# and the mean log-probability of its tokens is below the second.
_NO_SPEECH, _CONFIDENT = 0.6, -1.0
# Over twice what fast speech needs. It ends a decoder that repeats itself.
_TOKENS_A_SECOND, _SPARE_TOKENS = 10, 8
_PROMPT_TOKENS, _ENGLISH_PROMPT_TOKENS = 4, 2


def load_whisper(name: str, revision: str | None, device: str) -> tuple[SpeechModel, Any]:
    """The model and its tokenizer."""
    with loading(name, _ROLE):
        options = {"revision": revision, "trust_remote_code": False}
        if (kind := transformers.AutoConfig.from_pretrained(name, **options).model_type) != "whisper":
            raise UselecdebError(f"{name!r} is a {kind} model. A recogniser must be a Whisper model.")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise UselecdebError(f"{name!r} has no tokenizer files. Save the tokenizer beside the model.")
    return SpeechModel(transformers.AutoModelForSpeechSeq2Seq, _ROLE, name, revision, device), tokenizer


def most_tokens(samples: int, rate: int) -> int:
    return _TOKENS_A_SECOND * samples // rate + _SPARE_TOKENS


def is_speech(no_speech: float, confidence: float) -> bool:
    return no_speech <= _NO_SPEECH or confidence >= _CONFIDENT


class Recogniser:
    """`name` is on the Hugging Face Hub or a folder. `device` is "cpu", "cuda", "cuda:N" or "auto"."""

    def __init__(self, name: str, revision: str | None = None, device: str = "auto") -> None:
        self._name = name
        self._whisper, self._tokenizer = load_whisper(name, revision, device)

    def __call__(self, clips: Sequence[Samples], sample_rate: int = SAMPLE_RATE) -> list[str]:
        """The words of each mono clip of floats, of any length. A clip without speech gives ""."""
        whisper = self._whisper
        windows = [
            (index, window)
            for index, clip in enumerate(clips)
            for window in cut_at_pauses(whisper.resampled(clip, sample_rate), whisper.rate)
            if _loudness(window, whisper.rate).max(initial=0) > _QUIETEST_SPEECH
        ]
        texts: dict[int, str] = {}
        # `loading` also quiets the library's advice on each call of `generate`.
        with whisper.running(), fast_linear(whisper.device), loading(self._name, _ROLE):
            for batch in whisper.batches([len(window) for _, window in windows], equal=False):
                texts.update(zip(batch, self._decode([windows[each][1] for each in batch]), strict=True))
        words: list[list[str]] = [[] for _ in clips]
        for place, (index, _) in enumerate(windows):
            words[index] += texts[place].split()
        return [" ".join(each) for each in words]

    def _decode(self, windows: list[Samples]) -> list[str]:
        """Greedily, so that the same sound gives the same text."""
        model = self._whisper.model
        encoded = model.get_encoder()(self._whisper.inputs(windows)["input_features"])
        room = model.config.max_target_positions - _PROMPT_TOKENS
        limits = [min(most_tokens(len(window), self._whisper.rate), room) for window in windows]
        is_multilingual = getattr(model.generation_config, "is_multilingual", False)
        tokens = model.generate(
            encoder_outputs=encoded,
            max_new_tokens=max(limits),
            do_sample=False,
            num_beams=1,
            return_timestamps=False,
            force_unique_generate_call=True,
            **({"language": "en", "task": "transcribe"} if is_multilingual else {}),
        )
        prompt = _PROMPT_TOKENS if is_multilingual else _ENGLISH_PROMPT_TOKENS
        texts = []
        for own, limit, states in zip(tokens, limits, encoded.last_hidden_state, strict=True):
            own = own[: prompt + limit]
            is_kept = self._is_speech(states, own, prompt)
            texts.append(self._tokenizer.decode(own, skip_special_tokens=True) if is_kept else "")
        return texts

    def _is_speech(self, states: torch.Tensor, tokens: torch.Tensor, prompt: int) -> bool:
        model = self._whisper.model
        tokens = tokens[tokens != self._tokenizer.eos_token_id]
        if len(tokens) <= prompt:
            return False
        output = model(encoder_outputs=(states[None],), decoder_input_ids=tokens[None, :-1], use_cache=False)
        chances = output.logits[0].log_softmax(-1)
        # Vocabularies name this token differently, but all have it just before `<|notimestamps|>`.
        no_speech = chances[0, model.generation_config.no_timestamps_token_id - 1].exp()
        confidence = chances.gather(1, tokens[1:, None])[prompt - 1 :].mean()
        return is_speech(float(no_speech), float(confidence))


def cut_at_pauses(clip: Samples, rate: int) -> Iterator[Samples]:
    """Windows of at most 30 s, each cut at the quietest moment of its second half."""
    longest, tenth = WINDOW_SECONDS * rate, rate // 10
    while len(clip) > longest:
        quietest = int(_loudness(clip[longest // 2 : longest], rate).argmin())
        end = longest // 2 + quietest * tenth + tenth // 2
        yield clip[:end]
        clip = clip[end:]
    yield clip


def _loudness(clip: Samples, rate: int) -> Samples:
    """Of each whole tenth of a second. The deviation leaves out a constant offset, which cannot be heard."""
    tenth = rate // 10
    loudness: Samples = np.std(clip[: len(clip) // tenth * tenth].reshape(-1, tenth), axis=1)
    return loudness
