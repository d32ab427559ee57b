"""What needs a missing extra says how to install it, and all else works without the extras."""

import json
import re
import shlex
import shutil
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import typer
from manual import PAGES, blocks
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import multimodal_uselecdeb as mu
from multimodal_uselecdeb import errors
from multimodal_uselecdeb.cli.main import app
from multimodal_uselecdeb.harness.registry import REGISTRY

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
SMALL = "--config sample --seeds 1"
NO_SOURCES = "To supply the sources"

# Each call, in order, with the extra that it must ask for, a part of another error, or None if it must work.
CALLS = {
    "uselecdeb list": None,
    "uselecdeb build --sample": None,
    "uselecdeb sources copy": NO_SOURCES,
    "uselecdeb card": NO_SOURCES,
    "uselecdeb export exported --sample": None,
    "uselecdeb quickstart --out quick": None,
    f"uselecdeb run tfidf svm light {SMALL} --save models": None,
    "mu.load_model('models', model='light').predict(['We must act.'])": None,
    f"uselecdeb run tfidf --task asd --task acc {SMALL} --out other --save analysts": None,
    "uselecdeb analyze debate.txt --model analysts --out found": None,
    f"uselecdeb corpus {shlex.quote(str(ROOT / 'examples/fictional_meetings.csv'))}": None,
    "uselecdeb check majority": None,
    "uselecdeb compare tfidf svm": None,
    "uselecdeb breakdown tfidf": None,
    "uselecdeb leaderboard --html site --csv board.csv --latex board.tex": None,
    "uselecdeb schema schemas": None,
    "mu.load('sample', split='test').select_columns(['id', 'label']).to_csv('mine.csv')": None,
    "uselecdeb submit mine.csv --name Mine --config sample": None,
    "uselecdeb verify": None,
    "uselecdeb check-submission": "git",
    "uselecdeb report records": None,
    f"uselecdeb run some/encoder {SMALL}": "neural",
    "uselecdeb check bert": "neural",
    "mu.run('bilstm', config='sample')": "neural",
    "uselecdeb analyze debate.txt --model bert": "neural",
    "mu.check('context')": "neural",
    **{f"uselecdeb run {name} {SMALL}": model.extra for name, model in REGISTRY.items() if model.extra},
    "uselecdeb features --audio tts_male --config sample": "audio",
    "uselecdeb features --audio tts_male --config sample --speech some/encoder": "audio",
    "uselecdeb features --audio original --config sample --recordings .": "audio",
    f"uselecdeb run svm-audio --audio tts_male {SMALL}": "audio",
    f"uselecdeb run svm --set text=recognised --audio tts_male {SMALL}": "audio",
    "uselecdeb check svm-audio": "audio",
    "uselecdeb align debate.mp3 debate.txt": "audio",
    "uselecdeb analyze debate.mp3": "audio",
    "mu.analyze('debate.mp3')": "audio",
    "uselecdeb analyze debate.mp3 --transcript debate.txt": "audio",
    "mu.run('svm-audio', config='clips.csv', audio='original')": "audio",
    "uselecdeb setup-aeneas": "audio",
    "mu.load('sample', audio='tts_male')": "audio",
    "from multimodal_uselecdeb.audio import extract_features": "audio",
    "from multimodal_uselecdeb.audio import analyse_clips": "audio",
    "uselecdeb tune tfidf --config sample": "ray",
    "uselecdeb node --port 0": "ray",
    f"uselecdeb run timing --ray local {SMALL}": "ray",
    "mu.run('timing', config='sample', ray='local')": "ray",
}


def modules_of(requirements):
    names = {canonicalize_name(Requirement(each).name) for each in requirements}
    return {
        module
        for module, owners in packages_distributions().items()
        if names & set(map(canonicalize_name, owners))
    }


@pytest.fixture
def without(python, folder, empty_home):
    """The error of each call when these modules are missing."""
    (folder / "debate.mp3").write_bytes(b"sound")
    (folder / "debate.txt").write_text("We must act. Thank you.")
    rows = (f"Sentence {n}.,{('claim', 'other')[n % 2]},debate.mp3,{n},{n + 1}" for n in range(40))
    (folder / "clips.csv").write_text("\n".join(["text,label,recording,start,end", *rows]))

    def errors_of(modules, calls):
        done = python(str(Path(__file__).with_name("without_extras.py")), ",".join(modules), *calls)
        return json.loads(done.stdout.splitlines()[-1])

    return errors_of


def assert_as_expected(found, calls):
    def fits(error, expected):
        if error is None or expected is None:
            return error is expected
        wanted = f"{ROOT}[{expected}]" if expected in EXTRAS else expected
        return wanted in error and not error.startswith("Traceback")

    assert {call: found[call] for call, expected in calls.items() if not fits(found[call], expected)} == {}


def test_every_command_is_tried():
    tried = {call.split()[1] for call in CALLS if call.startswith("uselecdeb ")}
    assert tried == set(typer.main.get_command(app).commands)


def test_with_no_extras(without):
    hidden = modules_of(each for name, extra in EXTRAS.items() if name != "dev" for each in extra)
    # Those of the tests too, which a user does not have either.
    assert_as_expected(without(hidden | modules_of(EXTRAS["dev"][1:]), CALLS), CALLS)


def test_no_import_in_the_manual_ends_in_a_traceback(without):
    lines = (line for page in PAGES for block in blocks(page) for line in block.code.splitlines())
    imports = {line for line in lines if line.startswith("from multimodal_uselecdeb")}
    found = without(modules_of(EXTRAS["audio"]), imports)
    assert any(found.values())
    assert_as_expected(found, {line: error and "audio" for line, error in found.items()})


def test_with_the_neural_extra_alone(without):
    asks_the_hub = re.compile("--speech|recognised").search
    calls = {call: extra for call, extra in CALLS.items() if extra == "audio" and not asks_the_hub(call)}
    calls[f"uselecdeb run audio --audio tts_male {SMALL}"] = "audio"
    assert_as_expected(without(modules_of(EXTRAS["audio"]) - modules_of(EXTRAS["neural"]), calls), calls)


def test_a_search_with_ray_alone(without):
    calls = {"uselecdeb tune tfidf --config sample": "ray"}
    assert_as_expected(without(["optuna"], calls), calls)


def command_for(extra):
    with pytest.raises(mu.UselecdebError) as raised, errors.needing_extra(extra, "This"):
        import a_missing_library  # noqa: F401
    start, command = str(raised.value).split(" Run: ")
    assert start == f"This needs a_missing_library, of the `{extra}` extra."
    return shlex.split(command)


def test_a_clone_is_installed_again_from_any_folder(folder, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: name == "pip")
    assert command_for("ray") == [sys.executable, "-m", "pip", "install", "-e", f"{ROOT}[ray]"]


@pytest.mark.parametrize("extra", ["neural", "audio", "ray"])
def test_outside_a_clone_the_libraries_are_named_and_the_package_is_not(extra, tmp_path, monkeypatch):
    from hatchling.builders.wheel import WheelBuilder

    builder = WheelBuilder(str(ROOT))
    info = tmp_path / "multimodal_uselecdeb-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(builder.config.core_metadata_constructor(builder.metadata), "utf-8")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)  # some packages leave theirs in site-packages
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(errors, "__file__", str(tmp_path / "multimodal_uselecdeb" / "errors.py"))
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    command = command_for(extra)
    assert command[:5] == ["uv", "pip", "install", "--python", sys.executable]
    assert set(map(Requirement, command[5:])) == {Requirement(each.split(";")[0]) for each in EXTRAS[extra]}


def test_a_library_that_this_python_cannot_have(tmp_path, monkeypatch):
    (info := tmp_path / "multimodal_uselecdeb-1.dist-info").mkdir()
    (info / "METADATA").write_text(
        "Name: multimodal_uselecdeb\nVersion: 1\n"
        "Requires-Dist: too_old; (python_version < '3') and extra == 'audio'\n"
        "Requires-Dist: usual>=2; (python_version >= '3') and extra == 'audio'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(errors, "__file__", str(tmp_path / "multimodal_uselecdeb" / "errors.py"))
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert command_for("audio")[5:] == ["usual>=2"]
    with (
        pytest.raises(mu.UselecdebError, match="too_old, which has no release for this Python"),
        errors.needing_extra("audio", "This"),
    ):
        import too_old  # noqa: F401
