"""What a model is asked to predict."""

from collections.abc import Sequence
from dataclasses import dataclass

from multimodal_uselecdeb.errors import UnknownNameError

DEFAULT_TASK = "asd"


@dataclass(frozen=True)
class Task:
    name: str
    description: str
    classes: tuple[str, str]
    class_of_component: dict[str, int]  # a component that is not listed is left out

    def classes_of(self, labels: Sequence[str]) -> list[int]:
        """A corpus's labels are components, or this task's own classes. One that is left out gets -1."""
        known = {name: index for index, name in enumerate(self.classes)} | self.class_of_component
        return [known.get(label, -1) for label in labels]


TASKS = {
    task.name: task
    for task in (
        Task("asd", "argument or other", ("other", "argument"), {"other": 0, "claim": 1, "premise": 1}),
        Task("acc", "claim or premise, among arguments", ("claim", "premise"), {"claim": 0, "premise": 1}),
        Task("claim", "claim or not", ("not_claim", "claim"), {"other": 0, "claim": 1, "premise": 0}),
    )
}


def get_task(name: str) -> Task:
    if name not in TASKS:
        raise UnknownNameError("task", name, TASKS)
    return TASKS[name]
