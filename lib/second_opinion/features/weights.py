"""Pretrained checkpoints from Hugging Face, read as safetensors. PyTorch is not involved."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from second_opinion.errors import UserError


class Checkpoint(NamedTuple):
    """The commit of a repository's `model.safetensors`, and the SHA-256 of that file."""

    repository: str
    revision: str
    sha256: str


CHECKPOINTS = {
    "mobilenetv2": Checkpoint(
        "timm/mobilenetv2_100.ra_in1k",
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
    ),
    "efficientnet_b4": Checkpoint(
        "timm/efficientnet_b4.ra2_in1k",
        "442c00e15609ff467772913d230768706a406aca",
        "8030f9c929ed71a06728db4b61323960e573b463e68f310bd1bfb31ed62cbf91",
    ),
    "resnet50": Checkpoint(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "dinov2": Checkpoint(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
}


def load_checkpoint(name: str) -> dict[str, np.ndarray]:
    """Load the tensors of one of `CHECKPOINTS`. The file is downloaded once, and verified each time."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.numpy import load_file

    repository, revision, sha256 = CHECKPOINTS[name]
    path = try_to_load_from_cache(repository, "model.safetensors", revision=revision)
    if not isinstance(path, str):
        try:
            path = hf_hub_download(repository, "model.safetensors", revision=revision)
        except Exception as error:
            raise UserError(
                f"The weights {repository} could not be downloaded from huggingface.co "
                f"({type(error).__name__}). --profile demo needs no weights."
            ) from error
    if hashlib.sha256(Path(path).read_bytes()).hexdigest() != sha256:
        raise UserError(f"{path} does not have the expected SHA-256. Delete it, and it is downloaded again.")
    return load_file(path)
