"""Upload an export to the Hugging Face Hub."""

from fnmatch import fnmatchcase
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.publishing.export import CARD, DATA, MANIFEST, Export

_DATA_FILE = f"{DATA}/*-{'[0-9a-f]' * 16}.parquet"


def check_destination(repository: str) -> None:
    """What can be known without the network, so that it need not wait for the export."""
    try:
        validate_repo_id(repository)
    except HFValidationError as error:
        raise UselecdebError(f"--push takes OWNER/NAME. {error}") from None
    if not get_token():
        raise UselecdebError("To push, log in with `hf auth login`, or set HF_TOKEN.")


def push(folder: Path, manifest: Export, repository: str, *, public: bool) -> str:
    """Returns the dataset's address. Only the export's own files are sent, and only an export is replaced."""
    api = HfApi()
    try:
        created = api.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
        # A repository that was there already keeps its visibility, whatever is asked for above.
        found = api.dataset_info(created.repo_id)
        if bool(found.private) == public:
            state, option = ("private", "leave out") if found.private else ("public", "add")
            raise UselecdebError(
                f"{created.repo_id} exists and is {state}, so nothing was sent. "
                f"Change that on the Hub, or {option} --public."
            )
        there = {file.rfilename for file in found.siblings or ()} - {".gitattributes"}
        if there and MANIFEST not in there:
            raise UselecdebError(
                f"{created.repo_id} holds something else than an export, so nothing was sent."
            )
        sent = [CARD, MANIFEST, *(f"{DATA}/{name}" for name in manifest.files)]
        outdated = sorted(path for path in there - set(sent) if fnmatchcase(path, _DATA_FILE))
        # `upload_folder` may make several commits, between which the card would name files that are gone.
        api.create_commit(
            created.repo_id,
            [
                *map(CommitOperationDelete, outdated),
                *(CommitOperationAdd(path, folder / path) for path in sent),
            ],
            repo_type="dataset",
            parent_commit=found.sha,  # so that the checks above still hold
            commit_message=f"Export from multimodal_uselecdeb {manifest.package_version}",
        )
    except UselecdebError:
        raise
    except Exception as error:  # its transports and their errors change from release to release
        raise UselecdebError(
            f"Could not push to {repository}: {error}\nThe export is in {folder}."
        ) from error
    return str(created)
