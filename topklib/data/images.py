"""Turn images into a data set of features, with torchvision's data sets and timm's models.

This module needs the `vision` extra.
"""

import hashlib
import json
import tarfile
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from tqdm.auto import trange

from topklib import _checks as check
from topklib import _files, _loop, _writing
from topklib._files import PathLike
from topklib._labels import listed

try:
    import timm
    from torchvision import datasets, transforms
except (ImportError, RuntimeError) as error:
    raise ImportError(
        "features need the vision extra, with a torchvision that matches torch: "
        f'pip install ".[vision]" ({error})'
    ) from None

__all__ = ["extract_features"]

_RESNET, _CLIP = "resnet18.a1_in1k", "vit_base_patch32_clip_quickgelu_224.openai"
_SHARD = 1024
"""Rows that are saved at once, and so the most work that an interruption loses."""
_PIXELS_VERSION = 3
"""Raise this when the same files give other pixels, so that older shards are not used."""
_SUFFIXES = (*datasets.folder.IMG_EXTENSIONS, ".gif")
_TRAIN, _HELD = ("train", "training"), ("test", "testing", "val", "valid", "validation", "dev")

Part = tuple[Any, list[int]]
"""A torchvision data set of PIL images, and which of its rows to take."""


def _eight_bit(image: Image.Image, file_format: str | None) -> Image.Image:
    """A grey image of 16 bits, or of floats. Pillow widens the 16 bits of a PNG or a PGM to 32."""
    if image.mode == "I" and file_format == "TIFF":
        raise ValueError("signed or 32-bit integers do not say what is white")
    pixels = np.asarray(image, dtype=np.float64)
    white = 1 if image.mode == "F" else 2**16 - 1
    if not -0.01 * white <= pixels.min() <= pixels.max() <= 1.01 * white:
        raise ValueError(f"its values run from {pixels.min():g} to {pixels.max():g}, not 0 to 1")
    if "transparency" in image.info:
        pixels[pixels == image.info["transparency"]] = white
    return Image.fromarray((pixels * 255 / white).round().clip(0, 255).astype(np.uint8))


def _open(path: str) -> Image.Image:
    """8-bit RGB, with white behind whatever is transparent."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
        if image.mode[0] in "IF":
            image = _eight_bit(image, file.format)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(
            f"{path} is not a readable image ({error}): mend or remove it, and run this again"
        ) from None
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if each.is_dir() and each.name[0] != ".")


class _Folder(datasets.ImageFolder):
    """Class folders, without the hidden files and folders that systems and Jupyter leave."""

    def __init__(self, root: Path) -> None:
        others = []

        def is_image(path: str) -> bool:
            if any(part.startswith(".") for part in Path(path).relative_to(root).parts):
                return False
            known = path.lower().endswith(_SUFFIXES)
            if not known:
                others.append(Path(path).name)
            return known

        super().__init__(root, loader=_open, is_valid_file=is_image)
        if others:
            note = (
                f"{root}: left out {len(others)} files of kinds that are not read: {listed(others)}"
            )
            warnings.warn(note, stacklevel=2)

    def find_classes(self, directory: str | Path) -> tuple[list[str], dict[str, int]]:
        names = sorted(folder.name for folder in _subfolders(Path(directory)))
        if len(names) < 2:
            raise ValueError(f"{directory} must hold one folder for each class, and at least two")
        return names, {name: i for i, name in enumerate(names)}


def _whole(*parts: Any) -> list[Part]:
    return [(part, list(range(len(part)))) for part in parts]


def _from_split(train: Path, test: Path) -> tuple[list[Part], list[str]]:
    first, held = _Folder(train), _Folder(test)
    if odd := set(first.classes) ^ set(held.classes):
        raise ValueError(f"the class {min(odd)!r} is in only one of {train} and {test}")
    return _whole(first, held), first.classes


def _require_unpacked(folder: Path) -> None:
    """Each archive or image that lies loose in `folder` must also be in a class's folder."""
    archives, loose = sorted(folder.glob("*.tar")), {file.name for file in folder.glob("*.JPEG")}
    try:
        for archive in archives:
            with tarfile.open(archive) as packed:
                loose |= {Path(item.name).name for item in packed if item.isfile()}
    except tarfile.TarError:
        loose.add(archive.name)
    if loose and (missing := loose - {file.name for file in folder.glob("*/*")}):
        raise ValueError(
            f"the unpacking of {folder} was interrupted, as {min(missing)} is in no class's "
            "folder: finish it, or remove that folder so that its archive is unpacked again"
        )


def _imagenet(root: Path) -> tuple[list[Part], list[str]]:
    for split in ("train", "val"):
        if not (root / split).is_dir():
            datasets.ImageNet(root, split)  # unpacks the official archive
        _require_unpacked(root / split)
    return _from_split(root / "train", root / "val")


def _from_folder(folder: Path) -> tuple[list[Part], list[str]]:
    inside = {each.name.lower(): each for each in _subfolders(folder)}
    train = [inside[name] for name in _TRAIN if name in inside]
    test = [inside[name] for name in _HELD if name in inside]
    if train and test:
        return _from_split(train[0], test[0])
    if lone := [each for each in train + test if _subfolders(each)]:
        raise ValueError(
            f"{lone[0]} is half of a split: call the two halves train and test, or pass that folder"
        )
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
        if not Path(source).expanduser().is_dir():
            raise FileNotFoundError(
                f"{source} is neither a folder nor cifar10, cifar100, svhn or imagenet"
            )
        return _from_folder(Path(source).expanduser())
    try:
        if source == "imagenet":
            return _imagenet(root)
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


def _as_trained(name: str) -> str:
    """The model with QuickGELU, if timm lists these weights under one. Its default is GELU."""
    record = timm.get_pretrained_cfg(name) if name in timm.list_models() else None
    full = f"{name}.{record.tag}" if record else name
    variants = timm.list_pretrained("*_quickgelu*")
    return next((each for each in variants if each.replace("_quickgelu", "") == full), name)


def _network(
    name: str, size: int | None, pretrained: bool
) -> tuple[nn.Module, Callable[[Any], Tensor]]:
    clip, name = name.endswith(".openai"), _as_trained(name)
    try:
        with _loop.seeded(0, torch.device("cpu")):
            network = timm.create_model(name, pretrained=pretrained, num_classes=0).eval()
    except Exception as error:  # timm passes on whatever its download raises
        raise ValueError(f"timm could not provide the model {name!r}: {error}") from None
    config = timm.data.resolve_model_data_config(network)
    if clip:
        config["crop_pct"] = 1.0  # CLIP resizes the short side to the crop's own size
    if (size is None and name != _RESNET) or (clip and size == config["input_size"][-1]):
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


def _shard(
    network: nn.Module, images: Any, rows: list[int], device: torch.device, **loading: Any
) -> dict[str, np.ndarray]:
    batches = torch.utils.data.DataLoader(torch.utils.data.Subset(images, rows), **loading)
    with torch.inference_mode():
        features = torch.cat([network(pixels.to(device)).half().cpu() for pixels, _ in batches])
    check.require_finite(features.float(), "the model's output in float16")
    return {"x": features.numpy()}


def extract_features(
    source: PathLike,
    out: PathLike | None = None,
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
) -> Path:
    """Write the pooled features of "cifar10", "cifar100", "svhn", "imagenet" or a folder.

    Returns the path of `out`, which by default is the source's name with `.npz`. `model` is a name
    of timm: ResNet-18 at 160 pixels by default, and CLIP for ImageNet. `root` holds the official
    files. Finished shards wait in `out`.parts, so a second run resumes.
    """
    source, where = str(source), _loop.pick_device(device)
    loading = {"batch_size": check.whole(batch_size, "batch_size", 1), "num_workers": workers}
    default = f"{Path(source).absolute().name}.npz"
    target = Path(out or default).expanduser()
    if target.suffix != ".npz":
        raise ValueError(f"the name of a data set must end in .npz, unlike {out}")
    parts, classes = _parts(source, Path(root).expanduser(), download)
    name = model or (_CLIP if source == "imagenet" else _RESNET)
    settings = json.dumps([name, size, pretrained, _PIXELS_VERSION]).encode()
    folder, shards, arrays = Path(f"{target}.parts"), [], {"classes": np.array(classes)}
    with _writing.output_file(out, default) as temporary:
        network, transform = _network(name, size, pretrained)
        network.to(where)
        for split, (images, rows) in zip(("train", "test"), parts, strict=True):
            images.transform = transform
            labels = images.labels if source == "svhn" else images.targets
            arrays[f"y_{split}"] = np.asarray(labels)[rows]
            for start in trange(
                0, len(rows), _SHARD, desc=split, unit="shard", disable=not progress
            ):
                some = rows[start : start + _SHARD]
                checksum = hashlib.sha256(settings + _identity(images, some)).hexdigest()
                shards.append(folder / f"{checksum[:24]}.npz")
                compute = partial(_shard, network, images, some, where, **loading)
                x = _files.remembered(shards[-1], compute)["x"]
                if start == 0:  # on disk, so that ImageNet's features need not fit in memory
                    with tempfile.TemporaryFile(dir=folder) as file:
                        shape = (len(rows), x.shape[1])
                        arrays[f"x_{split}"] = np.memmap(file, x.dtype, "w+", shape=shape)
                arrays[f"x_{split}"][start : start + len(some)] = x
        _files.write_npz(temporary, arrays)
    for shard in set(shards):
        shard.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
    return target
