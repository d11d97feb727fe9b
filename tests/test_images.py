"""These need the vision extra: `make test-vision` runs them in an environment that has it."""

import hashlib
import pickle
import shutil

import numpy as np
import pytest
import scipy.io
import torch
from PIL import Image

import topklib as tk
from tests.conftest import unavailable
from topklib.cli import main

try:
    from topklib.data import images
except ImportError:
    unavailable("vision", "needs the vision extra: run `make test-vision`")

QUICK = {"pretrained": False, "size": 32, "progress": False}
PIXELS = np.random.default_rng(0).integers(256, size=(6, 32, 32, 3), dtype=np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture
def folder(tmp_path):
    """Noisy stripes that run in two directions."""
    rng = np.random.default_rng(0)
    for i in range(40):
        stripes = 200 * (np.indices((48, 48))[i % 2] // rng.integers(3, 7) % 2)
        pixels = (stripes[..., None] + rng.integers(50, size=(48, 48, 3))).astype(np.uint8)
        save(tmp_path / "photos" / ["across", "down é"][i % 2] / f"{i:02}.png", pixels)
    save(tmp_path / "photos" / ".ipynb_checkpoints" / "x.png", PIXELS[0])
    return tmp_path / "photos"


def test_a_folder_becomes_a_data_set_that_can_be_learned(folder, tmp_path):
    assert main(["features", str(folder), "--out", str(tmp_path / "photos.npz")]) == 0
    data = tk.load_dataset(tmp_path / "photos.npz")
    assert data.classes.tolist() == ["across", "down é"] and data.x_train.shape[1] == 512
    assert len(data.y_train) + len(data.y_test) == 40
    scores = tk.predict_scores(tk.train(data.x_train, data.y_train, epochs=20), data.x_test)
    assert tk.topk_accuracy(scores, data.y_test, 1) == 1
    assert not list(tmp_path.glob("*.parts"))


@pytest.mark.parametrize("workers", [0, 1])
def test_an_unreadable_image_is_named_and_the_run_resumes(folder, tmp_path, monkeypatch, workers):
    monkeypatch.setattr(images, "_SHARD", 4)
    images.extract_features(folder, tmp_path / "whole.npz", **QUICK)
    broken = folder / "down é" / "39.png"
    content = broken.read_bytes()
    broken.write_bytes(content[:60])
    with pytest.raises(ValueError, match="39.png is not a readable image"):
        images.extract_features(folder, tmp_path / "out.npz", workers=workers, **QUICK)
    assert not (tmp_path / "out.npz").exists()
    broken.write_bytes(content)
    opened, original = [], images._open
    monkeypatch.setattr(images, "_open", lambda path: opened.append(path) or original(path))
    images.extract_features(folder, tmp_path / "out.npz", **QUICK)
    whole, resumed = (np.load(tmp_path / name) for name in ("whole.npz", "out.npz"))
    assert 0 < len(opened) < 20 and all(np.array_equal(whole[key], resumed[key]) for key in whole)


def cifar(root, monkeypatch, kind, label_key):
    """The official layout, with torchvision's checksums replaced by those of these files."""

    def write(name, content):
        (root / kind.base_folder).mkdir(exist_ok=True)
        (root / kind.base_folder / name).write_bytes(pickle.dumps(content))
        return hashlib.md5(pickle.dumps(content)).hexdigest()

    batch = {"data": PIXELS.transpose(0, 3, 1, 2).reshape(6, -1), label_key: [0, 1] * 3}
    for files in ("train_list", "test_list"):
        name = getattr(kind, files)[0][0]
        monkeypatch.setattr(kind, files, [[name, write(name, batch)]])
    checksum = write(kind.meta["filename"], {kind.meta["key"]: ["a", "b"]})
    monkeypatch.setattr(kind, "meta", kind.meta | {"md5": checksum})


def svhn(root, monkeypatch):
    for split in ("train", "test"):
        path = root / f"{split}_32x32.mat"  # the digit 0 is stored as 10
        scipy.io.savemat(path, {"X": PIXELS.transpose(1, 2, 3, 0), "y": [[10], [1]] * 3})
        entry = ["", path.name, hashlib.md5(path.read_bytes()).hexdigest()]
        monkeypatch.setitem(images.datasets.SVHN.split_list, split, entry)


@pytest.mark.parametrize("name", ["cifar10", "cifar100", "svhn"])
def test_official_layouts_give_the_features_of_their_images(name, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="put its official files there"):
        images.extract_features(name, tmp_path / "a.npz", root=tmp_path, download=False, **QUICK)
    if name == "svhn":
        svhn(tmp_path, monkeypatch)
    else:
        kind = getattr(images.datasets, name.upper())
        cifar(tmp_path, monkeypatch, kind, "labels" if name == "cifar10" else "fine_labels")
    images.extract_features(name, tmp_path / "a.npz", root=tmp_path, download=False, **QUICK)
    data, (network, transform) = (
        tk.load_dataset(tmp_path / "a.npz"),
        images._network(images._RESNET, 32, False),
    )
    direct = network(torch.stack([transform(Image.fromarray(each)) for each in PIXELS])).detach()
    assert data.y_test.tolist() == [0, 1] * 3
    assert data.x_test == pytest.approx(direct.numpy(), rel=1e-2, abs=1e-3)


def imagenet_archives(root, wnids, monkeypatch):
    """The three archives as they are downloaded: training images come as a tar for each class."""
    imagenet, stage = images.datasets.imagenet, root / "stage"
    for i, pixels in enumerate(PIXELS):
        save(stage / (wnids[i % 2] if i < 4 else "val") / f"{i}.JPEG", pixels)
    for wnid in wnids:
        shutil.make_archive(stage / "train" / wnid, "tar", stage / wnid)
    kit = stage / "devkit" / "ILSVRC2012_devkit_t12" / "data"
    kit.mkdir(parents=True)
    (kit / "ILSVRC2012_validation_ground_truth.txt").write_text("1\n2\n")
    fields = ["ILSVRC2012_ID", "WNID", "words", "gloss", "num_children"]
    synsets = [(i + 1, wnid, "fish", "a fish", 0) for i, wnid in enumerate(wnids)]
    scipy.io.savemat(kit / "meta.mat", {"synsets": np.array(synsets, [(f, "O") for f in fields])})
    for part, (name, _) in list(imagenet.ARCHIVE_META.items()):
        kind = "gztar" if name.endswith(".gz") else "tar"
        shutil.make_archive(root / name.split(".")[0], kind, stage / part)
        checksum = hashlib.md5((root / name).read_bytes()).hexdigest()
        monkeypatch.setitem(imagenet.ARCHIVE_META, part, (name, checksum))


@pytest.mark.parametrize("packed", [False, True])
def test_imagenet_goes_through_clip(tmp_path, packed, monkeypatch):
    wnids = ["n01440764", "n01443537"]
    if packed:
        imagenet_archives(tmp_path, wnids, monkeypatch)
    else:
        for i, pixels in enumerate(PIXELS):
            save(tmp_path / ("train" if i < 4 else "val") / wnids[i % 2] / f"{i}.JPEG", pixels)
    options = ["imagenet", "--root", tmp_path, "--random-weights", "--out", tmp_path / "a.npz"]
    assert main(["features", *map(str, options)]) == 0
    data = tk.load_dataset(tmp_path / "a.npz")
    assert data.x_train.shape == (4, 768) and data.classes.tolist() == wnids


def test_resnet_18_remakes_the_features_behind_the_figures(real_data, tmp_path):
    pictures = np.load(real_data / "cifar100-first-images.npz")["images"]
    for i, pixels in enumerate(pictures):
        save(tmp_path / "train" / "ab"[i // 100] / f"{i:03}.png", pixels)
    for name in "ab":
        save(tmp_path / "test" / name / "0.png", pictures[0])
    images.extract_features(tmp_path, tmp_path / "out.npz", progress=False)
    ours = tk.load_dataset(tmp_path / "out.npz").x_train
    theirs = np.load(real_data / "cifar100.npz")["x_test"][:200].astype(np.float32)
    assert torch.cosine_similarity(torch.tensor(ours), torch.tensor(theirs)).min() >= 0.99


RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)
BLACK_RAMP = np.stack([0 * RAMP, 255 - RAMP], -1)
"""Black that fades into transparency, which on white is the ramp."""


@pytest.mark.parametrize(
    "suffix, pixels",
    [
        ("png", RAMP),
        ("png", RAMP.astype(np.uint16) * 257),
        ("tif", (RAMP.astype(np.uint16) * 257).astype(">u2")),
        ("tif", RAMP.astype(np.float32) / 255),
        ("pgm", RAMP.astype(np.int32) * 257),
        ("gif", RAMP),
        ("png", BLACK_RAMP),
        ("png", BLACK_RAMP[..., [0, 0, 0, 1]]),
    ],
)
def test_every_kind_of_pixel_gives_the_same_picture(suffix, pixels, tmp_path):
    save(tmp_path / f"a.{suffix}", np.ascontiguousarray(pixels))
    assert np.array_equal(images._open(tmp_path / f"a.{suffix}"), np.stack([RAMP] * 3, -1))


def test_a_transparent_palette_and_floats_of_no_known_range(tmp_path):
    Image.new("P", (4, 4)).save(tmp_path / "a.png", transparency=0)
    assert np.min(images._open(tmp_path / "a.png")) == 255
    save(tmp_path / "a.tif", RAMP.astype(np.float32) - 100)
    with pytest.raises(ValueError, match="a.tif .*from -100 to 155"):
        images._open(tmp_path / "a.tif")


def test_32_bit_integers_are_refused(tmp_path):
    save(tmp_path / "a.tif", RAMP.astype(np.int32))
    with pytest.raises(ValueError, match="a.tif .*do not say what is white"):
        images._open(tmp_path / "a.tif")


def test_no_file_of_the_users_is_lost(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = [tmp_path / "photos.npz.parts" / name for name in ("train", "notes.npz")]
    mine[0].parent.mkdir()
    for path in (*mine, tmp_path / "photos.npz"):
        path.write_text("mine")
    with pytest.raises(FileExistsError, match="--out"):
        images.extract_features(folder, **QUICK)
    assert (tmp_path / "photos.npz").read_text() == "mine"
    (tmp_path / "photos.npz").unlink()
    assert tk.load_dataset(images.extract_features(folder, **QUICK)).name == "photos"
    assert [path.read_text() for path in mine[0].parent.iterdir()] == ["mine", "mine"]


@pytest.mark.parametrize("halves", [("train", "valid"), ("Train", "Test"), ("train", "holdout")])
def test_a_split_is_read_or_refused(halves, tmp_path):
    for i, pixels in enumerate(PIXELS):
        save(tmp_path / "in" / halves[i // 4] / "ab"[i % 2] / f"{i}.gif", pixels)
    (tmp_path / "in" / halves[0] / "a" / "x.heic").touch()
    if "holdout" in halves:
        with pytest.raises(ValueError, match="train is half of a split"):
            images.extract_features(tmp_path / "in", tmp_path / "a.npz", **QUICK)
        return
    with pytest.warns(match="left out 1 files .*x.heic"):
        data = tk.load_dataset(
            images.extract_features(tmp_path / "in", tmp_path / "a.npz", **QUICK)
        )
    assert data.classes.tolist() == ["a", "b"]
    assert (data.y_train.tolist(), data.y_test.tolist()) == ([0, 0, 1, 1], [0, 1])


def test_weights_that_timm_notes_as_quickgelu_get_it():
    noted = 0
    for name in images.timm.list_pretrained("vit_*"):
        notes = " ".join(images.timm.get_pretrained_cfg(name).notes or ())
        needed = "QuickGELU" in notes or "quickgelu" in name
        noted += needed
        assert ("quickgelu" in images._as_trained(name)) == needed, name
    assert noted > 20


@pytest.mark.parametrize(
    "name, size", [(images._CLIP, None), ("vit_base_patch32_clip_224.openai", 224)]
)
def test_clip_has_its_own_activation_and_resize(name, size):
    network, transform = images._network(name, size, False)
    x = torch.linspace(-3, 3, 7)
    assert torch.allclose(network.blocks[0].mlp.act(x), x * torch.sigmoid(1.702 * x))
    picture = Image.fromarray(PIXELS[0][:16])
    pixels = np.asarray(picture.resize((448, 224), Image.BICUBIC))[:, 112:336] / 255
    mean, std = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
    assert np.allclose(transform(picture).permute(1, 2, 0), (pixels - mean) / std, atol=1e-5)


@pytest.mark.parametrize("fault", ["class", "train", "val"])
def test_an_interrupted_unpacking_of_imagenet_is_refused(fault, tmp_path, monkeypatch):
    wnids = ["n01440764", "n01443537"]
    imagenet_archives(tmp_path, wnids, monkeypatch)
    images.datasets.ImageNet(tmp_path, "train")
    if fault == "class":  # the validation images are unpacked only now
        shutil.copytree(tmp_path / "train" / wnids[0], tmp_path / "train" / "n0")
    elif fault == "train":
        shutil.copy(tmp_path / "stage" / "train" / f"{wnids[1]}.tar", tmp_path / "train")
        (tmp_path / "train" / wnids[1] / "3.JPEG").unlink()
    else:
        images.datasets.ImageNet(tmp_path, "val")
        save(tmp_path / "val" / "6.JPEG", PIXELS[0])
    with pytest.raises(ValueError, match="only one of" if fault == "class" else "interrupted"):
        images.extract_features("imagenet", tmp_path / "a.npz", root=tmp_path, **QUICK)


def test_a_device_gives_the_features_of_the_cpu(folder, tmp_path, device):
    here, there = (
        np.load(images.extract_features(folder, tmp_path / f"{i}.npz", device=each, **QUICK))
        for i, each in enumerate(("cpu", device))
    )
    assert there["x_train"] == pytest.approx(here["x_train"], rel=2e-2, abs=1e-2)
