"""Models by name. A model's module is imported only when it is asked for."""

import inspect
import os
import pkgutil
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

from multimodal_uselecdeb.errors import UnknownNameError, UselecdebError, needing_extra
from multimodal_uselecdeb.harness.estimators import EstimatorFactory, EstimatorModel, is_estimator
from multimodal_uselecdeb.harness.own_modules import import_own
from multimodal_uselecdeb.harness.protocol import Factory, Model


class Registered(NamedTuple):
    target: str
    description: str
    extra: str | None = None  # of this package, that the model needs


_MODELS = "multimodal_uselecdeb.models"
REGISTRY = {
    "majority": Registered(f"{_MODELS}.chance:Majority", "always the commonest training class"),
    "random": Registered(f"{_MODELS}.chance:Random", "a draw from the training class shares"),
    "duration": Registered(f"{_MODELS}.timing:Duration", "boosted trees on the sentence's duration alone"),
    "timing": Registered(f"{_MODELS}.timing:Timing", "boosted trees on length, pauses and speaking rate"),
    "tfidf": Registered(f"{_MODELS}.tfidf:Tfidf", "logistic regression on TF-IDF of words and bigrams"),
    "svm": Registered(f"{_MODELS}.lippi:Svm", "Lippi & Torroni: an SVM on words, lemmas and tags"),
    "svm-audio": Registered(f"{_MODELS}.lippi:SvmAudio", "Lippi & Torroni: the same with MFCC statistics"),
    "light": Registered(f"{_MODELS}.light:Light", "for CPUs: linear models and trees that read the context"),
    **{
        name: Registered(f"{_MODELS}.{target}", description, "neural")
        for name, target, description in (
            ("bilstm", "bilstm:Bilstm", "Mestre et al.: a Bi-LSTM over word vectors, GloVe by default"),
            ("bert", "bert:Bert", "Mestre et al.: a fine-tuned Hugging Face encoder, BERT-base by default"),
            ("audio", "audio:Audio", "Mestre et al.: a CNN and a Bi-LSTM over the audio features"),
            ("bilstm-audio", "bilstm:BilstmAudio", "Mestre et al.: `bilstm` and `audio` fused"),
            ("bert-audio", "bert:BertAudio", "Mestre et al.: `bert` and `audio` fused"),
            ("speech", "audio:Speech", "a Bi-LSTM over a pretrained speech encoder, wav2vec2 by default"),
            ("context", "context:Context", "an encoder that reads windows of the debate, RoBERTa by default"),
        )
    },
}
LIGHT_MODELS = ("majority", "random", "duration", "timing", "tfidf")
ENTRY_POINTS = "uselecdeb.models"


@dataclass(frozen=True)
class ModelSpec:
    base_name: str
    factory: Factory
    changes: dict[str, Any] = field(default_factory=dict)  # settings that differ from their defaults
    fixed: tuple[str, ...] = ()  # those of them that came with the model's name, and cannot be set

    @property
    def name(self) -> str:
        changes = ",".join(f"{key}={value}" for key, value in sorted(self.changes.items()))
        return f"{self.base_name}[{changes}]" if changes else self.base_name

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return {
            name: parameter
            for name, parameter in inspect.signature(self.factory).parameters.items()
            if name not in ("seed", *self.fixed)
            and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        }

    @property
    def settings(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in self.parameters.items()} | self.changes

    def with_settings(self, settings: Mapping[str, Any]) -> "ModelSpec":
        """Take the settings that this model has, converting text to each one's type."""
        changes = {name: value for name, value in self.changes.items() if name in self.fixed}
        for name, parameter in self.parameters.items():
            if name in settings:
                if (value := self._converted(parameter, settings[name])) != parameter.default:
                    changes[name] = value
            elif parameter.default is parameter.empty:
                raise UselecdebError(f"Model {self.base_name!r} needs a value for its setting {name!r}.")
        return replace(self, changes=changes)

    def create(self, seed: int) -> Model:
        takes_seed = "seed" in inspect.signature(self.factory).parameters
        model = self.factory(**self.changes, **({"seed": seed} if takes_seed else {}))
        if is_estimator(model):
            return EstimatorModel(model, seed)
        for method in ("fit", "predict_proba"):
            if not callable(getattr(model, method, None)):
                raise UselecdebError(f"Model {self.name!r} has no `{method}` method.")
        return model

    def _converted(self, parameter: inspect.Parameter, value: Any) -> Any:
        kind: Any = parameter.empty
        with suppress(NameError):  # an annotation may name what only a type checker imports
            kind = inspect.signature(self.factory, eval_str=True).parameters[parameter.name].annotation
        if kind is parameter.empty:
            is_typed_by_default = isinstance(value, str) and isinstance(parameter.default, int | float)
            kind = type(parameter.default) if is_typed_by_default else Any
        try:
            return TypeAdapter(kind).validate_python(value)
        except PydanticSchemaGenerationError:
            return value
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise UselecdebError(
                f"Setting {parameter.name}={value!r} of {self.base_name!r}: {cause}."
            ) from None


def find_model(model: str | Factory) -> ModelSpec:
    """A registered or installed name, `module:factory`, a Hub encoder, or the factory itself.

    A scikit-learn estimator can stand wherever a factory does.
    """
    if not isinstance(model, str):
        return _spec(None, model, None)
    if model in REGISTRY:
        return ModelSpec(model, _import_registered(model))
    if targets := _installed().get(model):
        if len(targets) > 1:
            raise UselecdebError(f"Several packages install a model {model!r}. Name {' or '.join(targets)}.")
        return _spec(model, import_own(targets[0]), targets[0])
    if ":" in model and not Path(model).is_absolute():
        return _spec(model, import_own(model), model)
    if "/" in model or os.sep in model:
        return replace(find_model("bert").with_settings({"encoder": model}), fixed=("encoder",))
    raise UnknownNameError("model", model, model_descriptions())


def model_descriptions() -> dict[str, str]:
    """The baselines, and the models of other packages, which cannot take a baseline's name."""
    installed = {name: f"installed: {', '.join(targets)}" for name, targets in _installed().items()}
    return {name: entry.description for name, entry in REGISTRY.items()} | installed


def _installed() -> dict[str, list[str]]:
    targets: dict[str, list[str]] = {}
    for point in metadata.entry_points(group=ENTRY_POINTS):
        if point.name not in REGISTRY:
            targets.setdefault(point.name, []).append(f"{point.module}:{point.attr or ''}")
    return targets


def _spec(name: str | None, factory: Any, path: str | None) -> ModelSpec:
    if is_estimator(factory):
        steps = [step for _, step in getattr(factory, "steps", [("", factory)])]
        return ModelSpec(
            name or "+".join(type(step).__name__ for step in steps), EstimatorFactory(factory, path)
        )
    if not callable(factory) or not hasattr(factory, "__qualname__"):
        raise UselecdebError(f"Give a class or a function that makes the model, not {factory!r}.")
    return ModelSpec(name or f"{factory.__module__}:{factory.__qualname__}", factory)


def _import_registered(name: str) -> Factory:
    target, _, extra = REGISTRY[name]
    with needing_extra(extra, f"Model {name!r}") if extra else nullcontext():
        factory: Factory = pkgutil.resolve_name(target)
    return factory
