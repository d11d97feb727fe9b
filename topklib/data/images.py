"""Turn images into a data set of features, with torchvision's data sets and timm's models.

This module needs the `vision` extra.
"""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from tqdm.auto import tqdm

from topklib import _checks as check
from topklib import _files, _loop
from topklib._files import PathLike

try:
    import timm
    from torchvision import datasets, transforms
except (ImportError, RuntimeError) as error:
    raise ImportError(
        "features need the vision extra, with a torchvision that matches torch: "
        f'pip install ".[vision]" ({error})'
    ) from None

__all__ = ["extract_features"]

_RESNET, _CLIP = "resnet18.a1_in1k", "vit_base_patch32_clip_224.openai"
_SHARD = 1024
"""Rows that are saved at once, and so the most work that an interruption loses."""

Part = tuple[Any, list[int]]
"""A torchvision data set of PIL images, and which of its rows to take."""


def _open(path: str) -> Image.Image:
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(
            f"{path} is not a readable image ({error}): mend or remove it, and run this again"
        ) from None


class _Folder(datasets.ImageFolder):
    """Class folders, without the hidden files and folders that systems and Jupyter leave."""

    def __init__(self, root: Path) -> None:
        def visible_image(path: str) -> bool:
            hidden = any(part.startswith(".") for part in Path(path).relative_to(root).parts)
            return not hidden and datasets.folder.is_image_file(path)

        super().__init__(root, loader=_open, is_valid_file=visible_image)

    def find_classes(self, directory: str | Path) -> tuple[list[str], dict[str, int]]:
        names = sorted(p.name for p in Path(directory).iterdir() if p.is_dir() and p.name[0] != ".")
        if len(names) < 2:
            raise ValueError(f"{directory} must hold one folder for each class, and at least two")
        return names, {name: i for i, name in enumerate(names)}


def _whole(*parts: Any) -> list[Part]:
    return [(part, list(range(len(part)))) for part in parts]


def _from_folder(folder: Path) -> tuple[list[Part], list[str]]:
    test = next((folder / name for name in ("test", "val") if (folder / name).is_dir()), None)
    if test and (folder / "train").is_dir():
        train, held = _Folder(folder / "train"), _Folder(test)
        if odd := set(train.classes) ^ set(held.classes):
            raise ValueError(
                f"the class {min(odd)!r} is in only one of {folder / 'train'} and {test}"
            )
        return _whole(train, held), train.classes
    images = _Folder(folder)
    # The split follows each file's name, so adding or removing an image moves no other.
    names = [Path(path).relative_to(folder).as_posix() for path, _ in images.samples]
    draws = np.array(
        [int(hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8], 16) for name in names]
    )
    held = draws % 5 == 0
    if held.all() or not held.any():
        held = np.arange(len(names)) == draws.argmin()
    return [(images, np.flatnonzero(rows).tolist()) for rows in (~held, held)], images.classes


def _parts(source: str, root: Path, download: bool) -> tuple[list[Part], list[str]]:
    if source not in ("cifar10", "cifar100", "svhn", "imagenet"):
        if not Path(source).is_dir():
            raise FileNotFoundError(
                f"{source} is neither a folder nor cifar10, cifar100, svhn or imagenet"
            )
        return _from_folder(Path(source))
    try:
        if source == "imagenet":
            if (root / "train").is_dir() and (root / "val").is_dir():
                return _from_folder(root)
            pair = [datasets.ImageNet(root, split, loader=_open) for split in ("train", "val")]
            return _whole(*pair), pair[0].wnids
        if source == "svhn":
            pair = [datasets.SVHN(root, split, download=download) for split in ("train", "test")]
            return _whole(*pair), list("0123456789")
        kind = datasets.CIFAR10 if source == "cifar10" else datasets.CIFAR100
        pair = [kind(root, train, download=download) for train in (True, False)]
        return _whole(*pair), pair[0].classes
    except (RuntimeError, OSError) as error:
        raise ValueError(
            f"{source} could not be read from {root}: put its official files there ({error})"
        ) from None


def _network(
    name: str, size: int | None, pretrained: bool
) -> tuple[nn.Module, Callable[[Any], Tensor]]:
    try:
        with _loop.seeded(0, torch.device("cpu")):
            network = timm.create_model(name, pretrained=pretrained, num_classes=0).eval()
    except Exception as error:  # timm passes on whatever its download raises
        raise ValueError(f"timm could not provide the model {name!r}: {error}") from None
    config = timm.data.resolve_model_data_config(network)
    if size is None and name != _RESNET:
        return network, timm.data.create_transform(**config)
    size = check.whole(160 if size is None else size, "size", 8)
    if network.pretrained_cfg.get("fixed_input_size") and size != config["input_size"][-1]:
        raise ValueError(f"{name} takes only images of {config['input_size'][-1]} pixels")
    steps = [transforms.Resize(size), transforms.CenterCrop(size), transforms.ToTensor()]
    return network, transforms.Compose(
        [*steps, transforms.Normalize(config["mean"], config["std"])]
    )


def _identity(images: Any, rows: list[int]) -> bytes:
    """What a shard's features depend on: its files' names, sizes and times, or its pixels."""
    if not hasattr(images, "samples"):
        return images.data[rows].tobytes()
    files = [Path(images.samples[i][0]).absolute() for i in rows]
    return json.dumps([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files]).encode()


def extract_features(
    source: PathLike,
    out: PathLike,
    *,
    model: str | None = None,
    size: int | None = None,
    root: PathLike = "images",
    download: bool = True,
    pretrained: bool = True,
    batch_size: int = 64,
    workers: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> None:
    """Write the pooled features of "cifar10", "cifar100", "svhn", "imagenet" or a folder to `out`.

    `model` is a name of timm: ResNet-18 at 160 pixels by default, and CLIP for ImageNet. `root`
    holds the official files. Finished shards wait in `out`.parts, so a second run resumes.
    """
    source, where = str(source), _loop.pick_device(device)
    check.whole(batch_size, "batch_size", 1)
    if Path(out).suffix != ".npz":
        raise ValueError(f"the name of a data set must end in .npz, unlike {out}")
    parts, classes = _parts(source, Path(root).expanduser(), download)
    name = model or (_CLIP if source == "imagenet" else _RESNET)
    network, transform = _network(name, size, pretrained)
    network.to(where)
    shards, arrays = Path(f"{out}.parts"), {"classes": np.array(classes)}
    settings = json.dumps([name, size, pretrained]).encode()

    def compute(images: Any, rows: list[int]) -> np.ndarray:
        images.transform = transform
        subset = torch.utils.data.Subset(images, rows)
        pieces = []
        with torch.inference_mode():
            for pixels, _ in torch.utils.data.DataLoader(subset, batch_size, num_workers=workers):
                pieces.append(network(pixels.to(where)).half().cpu())
                bar.update(len(pixels))
        features = torch.cat(pieces)
        check.require_finite(features.float(), "the model's output in float16")
        return features.numpy()

    with tqdm(total=sum(len(rows) for _, rows in parts), unit="image", disable=not progress) as bar:
        for split, (images, rows) in zip(("train", "test"), parts):
            for start in range(0, len(rows), _SHARD):
                some = rows[start : start + _SHARD]
                path = (
                    shards
                    / f"{hashlib.sha256(settings + _identity(images, some)).hexdigest()[:24]}.npz"
                )
                if path.exists():
                    bar.update(len(some))
                else:
                    _files.write_npz(path, {"x": compute(images, some)})
                with _files.naming(path):
                    x = _files.read_npz(path)["x"]
                if start == 0:  # on disk, so that ImageNet's features need not fit in memory
                    arrays[f"x_{split}"] = np.memmap(
                        shards / split, x.dtype, "w+", shape=(len(rows), x.shape[1])
                    )
                arrays[f"x_{split}"][start : start + len(some)] = x
            labels = images.labels if source == "svhn" else images.targets
            arrays[f"y_{split}"] = np.asarray(labels)[rows]
    _files.write_npz(out, arrays)
    arrays.clear()
    shutil.rmtree(shards)
