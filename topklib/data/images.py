"""Turn images into a data set of features, with torchvision's data sets and timm's models.

This module needs the `vision` extra.
"""

import hashlib
import json
import shutil
import tarfile
import warnings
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

_RESNET, _CLIP = "resnet18.a1_in1k", "vit_base_patch32_clip_quickgelu_224.openai"
_SHARD = 1024
"""Rows that are saved at once, and so the most work that an interruption loses."""
_PIXELS_VERSION = 2
"""Raise this when the same files give other pixels, so that older shards are not used."""

Part = tuple[Any, list[int]]
"""A torchvision data set of PIL images, and which of its rows to take."""


def _eight_bit(image: Image.Image) -> Image.Image:
    """A grey image of 16 or 32 bits, scaled by the range of its type."""
    pixels = np.asarray(image, dtype=np.float64)
    ranges = {"F": (1, 255), "I": (255, 2**16 - 1, 2**31 - 1)}.get(image.mode, (2**16 - 1,))
    low, high = pixels.min(), pixels.max()
    white = next((top for top in ranges if -0.01 * top <= low and high <= 1.01 * top), None)
    if white is None:
        raise ValueError(f"its values run from {low:g} to {high:g}, not from 0 to {ranges[-1]}")
    if len(ranges) > 1 and white != 1:
        warnings.warn(f"32-bit images do not say what is white: {white} was assumed", stacklevel=2)
    if "transparency" in image.info:
        pixels[pixels == image.info["transparency"]] = white
    return Image.fromarray((pixels * 255 / white).round().clip(0, 255).astype(np.uint8))


def _rgb(image: Image.Image) -> Image.Image:
    """8-bit RGB, with white behind whatever is transparent."""
    if image.mode[0] in "IF":
        image = _eight_bit(image)
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _open(path: str) -> Image.Image:
    try:
        with Image.open(path) as image:
            return _rgb(ImageOps.exif_transpose(image))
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
    test = next((folder / name for name in ("test", "val") if (folder / name).is_dir()), None)
    if test and (folder / "train").is_dir():
        return _from_split(folder / "train", test)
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


def _network(
    name: str, size: int | None, pretrained: bool
) -> tuple[nn.Module, Callable[[Any], Tensor]]:
    clip = name.endswith(".openai")
    if clip and timm.is_model(variant := name.replace("_clip_", "_clip_quickgelu_")):
        name = variant  # OpenAI trained these weights with QuickGELU, and timm's default is GELU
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
    shards, arrays = Path(f"{out}.parts").expanduser(), {"classes": np.array(classes)}
    settings = json.dumps([name, size, pretrained, _PIXELS_VERSION]).encode()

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
    with _files.atomic(out) as temporary:
        _files.write_npz(temporary, arrays)
    arrays.clear()
    shutil.rmtree(shards)
