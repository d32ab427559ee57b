"""Every example in the manual is run, a page at a time, in a temporary folder and on small stand-ins."""

import contextlib
import glob
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import replace
from pathlib import Path

import datasets
import docs_stand_ins as stand_ins
import huggingface_hub.constants
import pytest
import typer
from hatchling.builders.wheel import WheelBuilder
from manual import PAGES, ROOT, Block, blocks, code_spans
from sounds import glide

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import hub, videos
from multimodal_uselecdeb.audio.alignment import aeneas
from multimodal_uselecdeb.cli.main import app
from multimodal_uselecdeb.models.composed import Composed
from multimodal_uselecdeb.studies import running

# Commands that are only checked against their program's options, and why. Any other command is run.
ONLY_PARSED = {
    r"scripts/test.*": "it runs these tests",
    r"pip install -e .*": "an install; scripts/check-installs makes real ones",
    r"uselecdeb setup-aeneas": "an install; .ci/run makes it",
    r"uselecdeb export .*--push .*": "a push to the Hub; test_export.py pushes to a stand-in",
    r"uselecdeb node --host .*|uselecdeb run .*--ray [\d.]+:\d+|export RAY_AUTH_TOKEN=\.\.\.": (
        "it needs other machines; test_parallel.py has a cluster on loopback"
    ),
    r"scripts/benchmark-gpu .*": "it needs a GPU",
    r"python benchmark/\w+\.py.*": "a long benchmark",
    r"USELECDEB_SOURCES=DIR pytest benchmark/regressions": "a benchmark; .ci/run runs it",
}
DATA_READERS = {"text": str, "json": json.loads, "toml": tomllib.loads}
# What is added to a command to make it quick. A later option overrides an earlier one.
QUICKER = {
    "run": "--seeds 1 --jobs 1",
    "tune": "--trials 1 --jobs 1 --set epochs=1 --set filters1=2 --set filters2=2 --set audio_units=2 "
    "--set pool1=4 --set pool2=4",
}
COMMANDS = typer.main.get_command(app).commands


def call(program, words):
    """A Typer program, in this process."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", words)
        program()
    assert not ended.value.code


def parse(command):
    """Fail unless the program is there and takes these options."""
    words = shlex.split(re.sub(r"^(export )?([A-Z_]+=\S* ?)+", "", command))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.core.TyperCommand, "invoke", lambda *_: None)
        match words:
            case ["uselecdeb", *_]:
                call(app, words)
            case ["python", script, *arguments]:
                call(lambda: runpy.run_path(str(ROOT / script), run_name="__main__"), [script, *arguments])
            case ["pip", "install", "-e", target]:
                project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
                extras = re.fullmatch(r"\.\[(.*)\]", target)[1].split(",")
                assert set(extras) <= set(project["optional-dependencies"])
            case ["pytest", folder]:
                assert list((ROOT / folder).glob("test_*.py"))
            case [script, *_]:
                assert os.access(ROOT / script, os.X_OK)
                subprocess.run(["bash", "-n", ROOT / script], check=True)


def expand(word):
    """As the shell would, with a placeholder such as <key> standing for any text."""
    word = re.sub(r"<\w+>", "*", word.replace("~/", "./"))
    return sorted(glob.glob(word)) if "*" in word else [word]  # noqa: PTH207


class Reader:
    """Follows one page from top to bottom."""

    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.names = {"mu": mu, "load_dataset": datasets.load_dataset, "clips": [glide(1, 16000)] * 2}

    def follow(self, block):
        with noting(block.place):
            if block.language == "bash":
                for command in block.commands():
                    with noting(command):
                        self.type(command)
            elif block.language == "python":
                if named := re.match(r"# (\w+\.py)\n", block.code):
                    Path(named[1]).write_text(block.code)
                exec(compile(block.code, block.place, "exec"), self.names)
            else:
                assert block.language in DATA_READERS, "Mark the block as python, bash or a kind of data."
                DATA_READERS[block.language](block.code)

    def type(self, command):
        if any(re.fullmatch(pattern, command) for pattern in ONLY_PARSED):
            return parse(command)
        if "--aligner aeneas" in command and not aeneas.is_set_up():  # it is in CI
            return parse(command)
        match shlex.split(command):
            case ["scripts/quickstart"]:  # but for its install
                parse(command)
                self.type("uselecdeb quickstart")
            case ["uselecdeb", name, *arguments]:
                words = [found for word in arguments for found in expand(word)]
                call(app, ["uselecdeb", name, *words, *QUICKER.get(name, "").split()])
            case ["pip", "install", package] if package.startswith("./examples/"):
                (wheel,) = WheelBuilder(str(ROOT / package)).build(directory="dist", versions=["standard"])
                with zipfile.ZipFile(wheel) as archive:
                    archive.extractall("installed")
                self.monkeypatch.syspath_prepend(Path("installed").resolve())
            case ["git", "add" | "commit", *_]:
                subprocess.run(command, shell=True, check=True)
            case _:
                pytest.fail("Teach `Reader` this command, or list it in ONLY_PARSED with the reason.")


@contextlib.contextmanager
def noting(place):
    try:
        yield
    except BaseException as error:
        error.add_note(f"In the manual: {place}")
        raise


def one_epoch(model, size, recipe_for=Composed.training_recipe):
    return replace(recipe_for(model, size), epochs=1)


def one_cell_of_each_model(*arguments, cells_of=running.cells_of):
    return list({cell.model: replace(cell, seeds=1) for cell in cells_of(*arguments)[::-1]}.values())


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The reader's folder. All pages share the cache, so that each voice speaks once."""
    root = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("USELECDEB_HOME", str(root / "home"))
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # each worker would import torch
        patch.setattr(Composed, "training_recipe", one_epoch)
        patch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(root / "hub"))
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", root / "datasets")
        stand_ins.build_corpora(root)
        stand_ins.fill_hub_cache(root / "hub")
        (root / "reader").mkdir()
        stand_ins.write_readers_files(root / "reader")
        patch.chdir(root / "reader")
        call(app, ["uselecdeb", "build"])
        yield root / "reader"
    hub._commit.cache_clear()


@pytest.fixture
def reader(prepared, tmp_path, monkeypatch, serve):
    folder = shutil.copytree(prepared, tmp_path / "reader")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    link = f"{serve(folder / 'online')}/{stand_ins.RECORDED['online']}.wav"
    monkeypatch.setattr(videos, "video_links", lambda: {stand_ins.RECORDED["online"]: link})
    monkeypatch.setattr(running, "cells_of", one_cell_of_each_model)
    yield Reader(monkeypatch)
    for file in [*folder.glob("*.py"), *folder.glob("installed/*.py")]:
        sys.modules.pop(file.stem, None)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, reader):
    for block in blocks(page):
        reader.follow(block)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("bash", "uselecdeb list --all"),
        ("bash", "uselecdeb run tfidf --config no_such_config"),
        ("bash", "uselecdeb node --host 10.0.0.1 --no-such-option"),
        ("bash", "python benchmark/training_speed.py --no-such-option"),
        ("bash", 'pip install -e ".[no-such-extra]"'),
        ("bash", "make all"),
        ("python", "mu.load('no_such_config')"),
        ("json", "{,}"),
        ("sh", "uselecdeb list"),
        ("", "uselecdeb list"),
    ],
)
def test_a_wrong_or_unknown_example_fails(reader, language, code):
    with pytest.raises((AssertionError, ValueError, pytest.fail.Exception)):
        reader.follow(Block("here", language, code))


def test_no_exemption_is_left_over():
    commands = [command for page in PAGES for block in blocks(page) for command in block.commands()]
    assert [each for each in ONLY_PARSED if not any(re.fullmatch(each, line) for line in commands)] == []


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_the_prose_have_their_options(page):
    for span in code_spans(page):
        if named := re.match(r"uselecdeb ([a-z][\w-]*)", span):
            options = COMMANDS[named[1]].params
            known = {"--help", *(name for each in options for name in [*each.opts, *each.secondary_opts])}
            assert set(re.findall(r"(?<= )--[\w-]+", span)) <= known, span
