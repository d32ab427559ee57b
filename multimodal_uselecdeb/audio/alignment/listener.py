"""A wav2vec2 model, run over sound of any length a window at a time."""

from collections.abc import Iterable
from itertools import groupby, islice, pairwise
from time import monotonic

import numpy as np
import torch
import transformers

from multimodal_uselecdeb.audio.alignment.hearing import BAND_EDGES_HZ, LEVELS_A_SECOND, Hearing
from multimodal_uselecdeb.audio.alignment.spelling import LETTERS
from multimodal_uselecdeb.audio.devices import has_bf16
from multimodal_uselecdeb.audio.hub import loading
from multimodal_uselecdeb.audio.layout import Samples
from multimodal_uselecdeb.audio.speech_models import SpeechModel
from multimodal_uselecdeb.audio.windows import overlapping_windows
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.progress import note

_ROLE = "alignment model"
# A window's edges are heard badly, so it has a margin on either side whose frames are dropped.
STEP_SECONDS, _MARGIN_SECONDS = 14, 1
_WINDOWS_AT_ONCE = {"cpu": 1, "cuda": 16}
_QUIETEST = 1e-10
_SECONDS_BETWEEN_NOTES = 60


class Listener:
    """`name` is on the Hugging Face Hub or a folder. `device` is "cpu", "cuda", "cuda:N" or "auto"."""

    def __init__(self, name: str, device: str = "auto") -> None:
        with loading(name, _ROLE):
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            is_ctc = any(kind.endswith("ForCTC") for kind in config.architectures or ())
            if not is_ctc or not hasattr(config, "conv_stride"):
                raise UselecdebError(f"{name!r} is not a CTC model of the wav2vec2 family.")
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        columns = {token.lower(): column for token, column in tokenizer.get_vocab().items()}
        if not columns.keys() >= set(LETTERS):
            raise UselecdebError(f"{name!r} does not write the letters a to z, so it cannot align English.")
        self._speech = speech = SpeechModel(transformers.AutoModelForCTC, _ROLE, name, None, device)
        if has_bf16(speech.device):
            speech.model.to(torch.bfloat16)
        letters = [columns[letter] for letter in LETTERS]
        others = sorted(set(range(config.vocab_size)) - set(letters))
        self._letters, self._others = (torch.tensor(each, device=speech.device) for each in (letters, others))
        self._hop: int = config.inputs_to_logits_ratio
        self._step, self._margin = (
            seconds * speech.rate // self._hop * self._hop for seconds in (STEP_SECONDS, _MARGIN_SECONDS)
        )

    def __call__(self, blocks: Iterable[Samples]) -> Hearing:
        """`blocks` are mono, at 22,050 Hz."""
        speech = self._speech
        windows = overlapping_windows(blocks, speech.rate, self._step, self._margin, self._hop)
        # These stay on the device until the end, so that a GPU works while the next windows are decoded.
        chances = [torch.empty(0, len(LETTERS) + 1, device=speech.device)]
        levels = [torch.empty(0, len(BAND_EDGES_HZ) - 1, device=speech.device)]
        noted = monotonic()
        with speech.running():
            while batch := list(islice(windows, _WINDOWS_AT_ONCE[speech.device.type])):
                # wav2vec2 normalises over its whole input, so the last window is not padded to a batch's.
                for _, group in groupby(batch, len):
                    sound = torch.from_numpy(np.stack(list(group))).to(speech.device)
                    chances.append(self._chances(sound))
                    levels.append(self._levels(sound))
                if monotonic() > noted + _SECONDS_BETWEEN_NOTES:
                    note(f"Listened to {sum(map(len, levels)) / LEVELS_A_SECOND / 60:.0f} minutes so far.")
                    noted = monotonic()
            return Hearing(
                torch.cat(chances).cpu().numpy(), self._hop / speech.rate, torch.cat(levels).cpu().numpy()
            )

    def _chances(self, sound: torch.Tensor) -> torch.Tensor:
        model = self._speech.model
        if self._speech.extractor.do_normalize:  # as the extractor would, but on the device
            sound = torch.nn.functional.layer_norm(sound, sound.shape[1:], eps=1e-7)
        chances = self._within_margins(model(sound.to(model.dtype)).logits, sound, self._hop)
        chances = chances.float().log_softmax(-1)
        return torch.cat([chances[:, self._letters], chances[:, self._others].logsumexp(1, True)], dim=1)

    def _levels(self, sound: torch.Tensor) -> torch.Tensor:
        hop = self._speech.rate // LEVELS_A_SECOND
        window = torch.hann_window(2 * hop, device=sound.device)
        # From half a hop on, so that each spectrum is centred on its hundredth of a second.
        spectra = torch.stft(sound[:, hop // 2 :], 2 * hop, hop, window=window, return_complex=True)
        power = self._within_margins(spectra.mT, sound, hop).abs().square()
        bins = [2 * edge // LEVELS_A_SECOND for edge in BAND_EDGES_HZ]
        bands = torch.stack([power[:, low:high].sum(1) for low, high in pairwise(bins)], dim=1)
        return 10 * (bands + _QUIETEST).log10()

    def _within_margins(self, frames: torch.Tensor, sound: torch.Tensor, hop: int) -> torch.Tensor:
        return frames[:, self._margin // hop : (sound.shape[1] - self._margin) // hop].flatten(0, 1)
