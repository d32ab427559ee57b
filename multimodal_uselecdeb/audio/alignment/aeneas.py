"""The aligner of Mestre et al. It is under the AGPL and needs old libraries, so it is its own process."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import espeakng_loader
import soundfile

from multimodal_uselecdeb.audio.alignment.timing import Timing
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples
from multimodal_uselecdeb.corpus.text import spoken_text
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import home, locked, scratch_folder

# From the parameter file that the authors released with their sync maps.
PAPER_TASK = (
    "task_adjust_boundary_nonspeech_min=0.3|task_adjust_boundary_nonspeech_string=(SILENCE)"
    "|task_adjust_boundary_algorithm=percent|task_adjust_boundary_percent_value=50"
    "|task_adjust_boundary_no_zero=True"
)
PAPER_RUNTIME = "mfcc_mask_nonspeech=True|dtw_margin=120.000|mfcc_window_shift=0.04"

_BUILD_TOOLS, _AENEAS = ["numpy==2.2.6", "setuptools==65.5.0", "wheel==0.45.1"], "aeneas==1.7.3.0"
# Its build needs numpy.distutils, which went with Python 3.12.
_PYTHONS = ("python3.11", "python3.10")
_EXTENSIONS = "import aeneas.cdtw.cdtw, aeneas.cew.cew, aeneas.cmfcc.cmfcc"
_STAMP, _RECIPE = "uselecdeb-recipe.txt", " ".join([*_BUILD_TOOLS, _AENEAS])


def environment() -> Path:
    chosen = os.environ.get("USELECDEB_AENEAS")
    return Path(chosen).expanduser().resolve() if chosen else home() / "aeneas"


def is_set_up() -> bool:
    stamp = environment() / _STAMP
    return stamp.is_file() and stamp.read_text() == _RECIPE and (environment() / "bin/python").exists()


def set_up() -> bool:
    """Build the environment unless it is there, and say whether that was needed."""
    folder = environment()
    _require("ffmpeg", "ffprobe")
    with locked(folder.with_name(f"{folder.name}.lock")):
        if is_set_up():
            return False
        if folder.exists() and any(folder.iterdir()) and not (folder / _STAMP).exists():
            raise UselecdebError(f"{folder} holds other files. Set USELECDEB_AENEAS to a new folder.")
        _require("cc")
        python = sys.executable if sys.version_info < (3, 12) else next(filter(shutil.which, _PYTHONS), None)
        if not python:
            raise UselecdebError(f"aeneas builds only with {' or '.join(_PYTHONS)}. Put one on the PATH.")
        shutil.rmtree(folder, ignore_errors=True)
        speech = folder / "espeak"
        shutil.copytree(Path(espeakng_loader.get_library_path()).parent, speech)
        (folder / _STAMP).write_text("unfinished")
        library = Path(espeakng_loader.get_library_path())
        (speech / f"libespeak{library.suffix}").symlink_to(library.name)
        _run("Making its environment", python, "-m", "venv", str(folder))
        own = str(folder / "bin/python")
        install = (own, "-m", "pip", "install", "--quiet")
        _run("Installing its build tools", *install, *_BUILD_TOOLS)
        _run("Building it", *install, "--no-build-isolation", "--no-cache-dir", _AENEAS)
        _run("Loading its C extensions", own, "-c", _EXTENSIONS)
        (folder / _STAMP).write_text(_RECIPE)
    return True


class AeneasAligner:
    """`task` and `runtime` are aeneas's own configuration strings. It finds every sentence, there or not."""

    def __init__(self, task: str = PAPER_TASK, runtime: str = PAPER_RUNTIME) -> None:
        if not is_set_up():
            raise UselecdebError(f"aeneas is not set up in {environment()}. Run `uselecdeb setup-aeneas`.")
        _require("ffmpeg", "ffprobe")
        self._task, self._runtime = task, runtime

    def __call__(self, blocks: Iterable[Samples], texts: Sequence[str]) -> list[Timing]:
        with scratch_folder() as scratch:
            sound, lines, out = (Path(scratch, name) for name in ("sound.wav", "lines.txt", "map.json"))
            with soundfile.SoundFile(sound, "w", SAMPLE_RATE, 1, "PCM_16") as file:
                for block in blocks:
                    file.write(block.clip(-1, 1))
            lines.write_text("\n".join(map(spoken_text, texts)), encoding="utf-8")
            task = f"task_language=eng|is_text_type=plain|os_task_file_format=json|{self._task}"
            # If its C extension fails, aeneas turns to an espeak program and is then tens of seconds off
            # without a word. Naming a program that is not there makes that an error.
            runtime = f"--runtime-configuration={self._runtime}|tts_path=no-fallback|tmp_path=."
            command = (str(environment() / "bin/python"), "-m", "aeneas.tools.execute_task")
            _run("Aligning", *command, sound.name, lines.name, task, out.name, runtime, folder=scratch)
            fragments = json.loads(out.read_bytes())["fragments"]
        return [
            Timing("ok", float(fragment["begin"]), float(fragment["end"]))
            for fragment in fragments
            if fragment["id"].startswith("f")
        ]


def _require(*programs: str) -> None:
    if absent := [program for program in programs if not shutil.which(program)]:
        raise UselecdebError(
            f"aeneas needs {' and '.join(absent)}. On Debian or Ubuntu: apt install ffmpeg gcc python3-dev"
        )


def _run(step: str, *command: str, folder: Path | None = None) -> None:
    speech = str(environment() / "espeak")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    variables |= {"PYTHONIOENCODING": "UTF-8", "ESPEAK_DATA_PATH": speech}
    for name in ("LIBRARY_PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"):
        variables[name] = os.pathsep.join(filter(None, [speech, variables.get(name)]))
    done = subprocess.run(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        cause = "\n".join(done.stdout.strip().splitlines()[-15:]) or "It may have run out of memory."
        raise UselecdebError(f"aeneas: {step} failed with status {done.returncode}.\n{cause}")
