"""The job of a debate whose sound is at hand, which both the extractor and pretrained models can hear."""

from collections.abc import Callable, Container
from typing import Any

from multimodal_uselecdeb.audio.extractor import features_of
from multimodal_uselecdeb.audio.jobs import Clips, Job
from multimodal_uselecdeb.audio.store import Slot


def sound_job(
    slot: Slot, origin: dict[str, Any], clips: Callable[[Container[str]], Clips], device: str
) -> Job:
    ids = {row["id"] for row in slot.sentences}
    return Job(slot, origin, lambda: features_of(clips(ids), device), clips)
