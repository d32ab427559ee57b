"""The 45 features by librosa: the oracle of the tests, and the peers of the speed benchmark."""

from typing import Any

import librosa
import numpy as np

from multimodal_uselecdeb.audio.layout import Samples


def six_calls(clip: Samples) -> Samples:
    """As Mestre et al. compute them, with an STFT in each call."""
    return _stacked({"y": clip}, {"y": clip}, {"y": clip})


def shared_stft(clip: Samples) -> Samples:
    magnitude = np.abs(librosa.stft(clip))
    power = magnitude**2
    return _stacked(
        {"S": magnitude}, {"S": power}, {"S": librosa.power_to_db(librosa.feature.melspectrogram(S=power))}
    )


def _stacked(magnitude: dict[str, Any], power: dict[str, Any], mel: dict[str, Any]) -> Samples:
    feature = librosa.feature
    groups = [
        feature.spectral_centroid(**magnitude),
        feature.spectral_bandwidth(**magnitude),
        feature.spectral_rolloff(**magnitude),
        feature.spectral_contrast(**magnitude),
        feature.chroma_stft(**power),
        feature.mfcc(**mel, n_mfcc=25)[2:],
    ]
    return np.concatenate(groups, dtype=np.float32).T
