import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path
from threading import Timer

import numpy as np
import psutil
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pytest import approx

from helpers import write
from wattathlon import bundle
from wattathlon.errors import InputError
from wattathlon.study.document import Document
from wattathlon.workloads.base import Bench, Nodes, Refused, RunFailed
from wattathlon.workloads.device import Device
from wattathlon.workloads.endpoint.server import free_port
from wattathlon.workloads.training import Training, checkpoint, torchrun
from wattathlon.workloads.training.autoencoder import Prior
from wattathlon.workloads.training.crew import Crew
from wattathlon.workloads.training.curve import Curve
from wattathlon.workloads.training.data import open_data
from wattathlon.workloads.training.feed import Batches, Feed
from wattathlon.workloads.training.models import build
from wattathlon.workloads.training.replica import Replica
from wattathlon.workloads.training.session import Session

MODELS = Document(bundle.MODELS).content["training"]
CPU = Device("cpu")
NEVER = 1e-9


def training_of(model, **changes):
    return Training(**{**MODELS[model], "model": model, "eval_samples": 8, "checkpoint": "off", **changes})


def bench_of(**changes):
    return Bench(**{"device": CPU, "seed": 3, "warmup_s": 0, "phase_s": 0, **changes})


def trained(training, **changes):
    """Return the results and the weights of a run in this process."""
    bench = bench_of(**changes)
    replica = Replica(training, training.load(bench), CPU, bench.seed)
    return Session(replica, Crew(), bench).run(), replica.stepper.weights()


def loss_alone(training, update):
    """Return the loss at an update, in one process that takes all replicas' samples."""
    single = replace(training, replicas=1, nodes=1, batch_size=training.batch_size * training.replicas)
    bench = bench_of()
    replica = Replica(single, single.load(bench), CPU, bench.seed)
    replica.prepare()
    replica.step(update)
    return replica.losses()[-1][1]


def distance(weights, others):
    return max(float((weights[name] - others[name]).abs().max()) for name in weights)


pytestmark = pytest.mark.usefixtures("_one_thread")


@pytest.fixture
def phases(tmp_path, monkeypatch):
    """Return each phase that ended since the last call, as its name and its work. Only rank 0 may mark any."""
    (tmp_path / "phases").mkdir()
    monkeypatch.setenv("WATTATHLON_RECORDING", str(tmp_path))
    seen = []

    def read():
        ended = []
        for path in (tmp_path / "phases").iterdir():
            opened, *events = map(json.loads, path.read_text().splitlines())
            assert opened["rank"] == 0
            names = {event["id"]: event["name"] for event in events if event["event"] == "begin"}
            ended += [(event["t"], names[event["id"]], event["work"]) for event in events if event["event"] == "end"]
        new = [(name, work) for _, name, work in sorted(ended, key=lambda one: one[0])[len(seen) :]]
        seen.extend(new)
        return new

    return read


def total(marked, name, unit):
    return sum(work.get(unit, 0) for own, work in marked if own == name)


# The autoencoder's is worked out from its layers: convolutions, six normalisations and 58 values for each prior.
AUTOENCODER = 2 * 25 * 128 * (3 + 128 + 128 + 192) + (6 * 128 + 192 + 3) + 6 * 128 * 129 + 58 * 192
FULL_SIZES = {
    "resnet-18": 11_689_512,
    "resnet-50": 25_557_032,
    "mobilenet-v2": 3_504_872,
    "efficientnet-b0": 5_288_548,
    "bert-base": 109_514_298,
    "bert-large": 335_174_458,
    "gpt2": 124_439_808,
    "llama-1.1b": 1_100_048_384,
    "autoencoder": AUTOENCODER,
}


@pytest.mark.parametrize("model", FULL_SIZES)
def test_full_models_have_their_published_sizes(model):
    training = training_of(model)
    with torch.device("meta"):
        module = build(training, 0)
    assert training.problem() is None
    assert sum(weights.numel() for weights in module.parameters()) == FULL_SIZES[model]


@pytest.mark.parametrize("model", sorted(MODELS.keys() - FULL_SIZES.keys()))
def test_every_small_model_learns_what_holds_for_samples_that_it_never_saw(model):
    smaller = {"image_size": 32} if "image_size" in MODELS[model] else {"sequence_tokens": 32}
    if "classes" in MODELS[model]:
        smaller["classes"] = 2
    # MobileNet's loss wanders at a small batch, by enough that another CPU's rounding decides where it ends.
    batch, updates = (64, 40) if model == "mobilenet-tiny" else (16, 20)
    training = training_of(model, **smaller, batch_size=batch, target_loss=NEVER, max_updates=updates, eval_samples=64)
    results, _ = trained(training)
    assert training.problem() is None
    assert results["last_loss"] < 0.97 * results["first_loss"]
    assert results["eval_loss"] < 0.97 * results["first_loss"]
    if training.has_accuracy:
        assert results["accuracy"] > 1.5 / (training.classes or training.vocabulary)


@pytest.mark.parametrize("model", ["bert-tiny", "autoencoder-tiny"])
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_gives_nearly_the_same_loss(model, precision):
    smaller = {"image_size": 16} if "image_size" in MODELS[model] else {"sequence_tokens": 8}
    training = training_of(model, **smaller, batch_size=2, eval_samples=2)
    exact, mixed = (trained(replace(training, precision=one))[0]["first_loss"] for one in ("float32", precision))
    assert mixed != exact
    assert mixed == approx(exact, rel=0.02)


def test_the_autoencoders_prior_is_a_distribution_over_the_integers():
    prior = Prior(1)
    with torch.no_grad():
        bits = [float(prior(torch.full((1, 1, 1, 1), float(value)))) for value in range(-150, 151)]
    assert sum(2**-one for one in bits) == approx(1, abs=1e-3)


EXACT = training_of(
    "llama-micro",
    sequence_tokens=16,
    optimiser="sgd",
    learning_rate=0.1,
    global_batch=8,
    target_loss=NEVER,
    max_updates=6,
    eval_every_samples=16,
)


@pytest.fixture(scope="module")
def alone():
    results, weights = trained(EXACT)
    assert distance(weights, build(EXACT, 3).state_dict()) > 0.01
    return results, weights


@pytest.mark.parametrize("changes", [{"accumulation": 4}, {"accumulation": 2, "device_iterations": 2}])
def test_accumulation_and_device_iterations_give_the_weights_of_one_large_batch(alone, changes):
    results, weights = trained(replace(EXACT, **changes))
    assert (results["micro_batch"], results["global_batch"]) == (8 // changes["accumulation"], 8)
    assert distance(weights, alone[1]) < 1e-6


def test_warm_up_leaves_no_trace_in_a_run_to_a_target():
    training = replace(EXACT, optimiser="adamw", learning_rate=0.01, max_updates=2)
    assert distance(trained(training)[1], trained(training, warmup_s=0.1)[1]) == 0


def test_two_processes_under_torchrun_give_the_weights_of_one(alone, phases):
    training, bench = replace(EXACT, replicas=2, accumulation=2), bench_of(warmup_s=0.05, phase_s=0.2)
    with closing(training.load(bench)) as ranks:
        started = psutil.Process().children(recursive=True)
        results = training.run(ranks, bench)
        assert distance(torch.load(io.BytesIO(ranks.ask("weights"))), alone[1]) < 1e-6
        assert np.array(results["losses"]) == approx(np.array(alone[0]["losses"]), rel=1e-5)
        assert results["eval_loss"] == approx(alone[0]["eval_loss"], rel=1e-5)
        assert (results["micro_batch"], results["global_batch"], results["devices"]) == (2, 8, 2)
        assert total(phases(), "train", "samples") == 6 * 8

        listening = [one.laddr.ip for own in started for one in own.net_connections() if one.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}

        looped = replace(training, target_loss=0, global_batch=0, batch_size=3)
        results, marked = looped.run(ranks, bench), phases()
        updates = total(marked, "train", "iterations")
        assert total(marked, "train", "samples") == 12 * updates
        assert results["updates"] == updates + total(marked, "warmup", "iterations")
        # The machine's speed decides at which update a loop ends, and the loss does not fall at each.
        first = {update: loss for update, loss in results["losses"] if update <= 8}
        assert len(first) > 1
        assert first == approx({update: loss_alone(looped, update) for update in first}, rel=1e-4)
    assert not still_running(started)


def test_two_nodes_train_together_and_both_report_the_first_failure(phases):
    training = training_of("autoencoder-tiny", image_size=16, batch_size=4, replicas=2, nodes=2)
    port = free_port()
    benches = [bench_of(phase_s=0.2, nodes=Nodes(index, 2, "127.0.0.1", port)) for index in range(2)]
    with ThreadPoolExecutor(2) as pool:
        loaded = list(pool.map(training.load, benches))
        with closing(loaded[0]), closing(loaded[1]):
            first, second = pool.map(training.run, loaded, benches)
            assert (first["global_batch"], first["devices"], training.devices(), second) == (8, 2, 1, {})
            assert first["last_loss"] < first["first_loss"]
            marked = phases()
            assert total(marked, "train", "samples") == 8 * total(marked, "train", "iterations")

            # Only the second node runs out, while the first waits for its weights.
            too_large = replace(training, dataset_samples=2**55, target_loss=NEVER)
            for ending in list(map(pool.submit, [training.run, too_large.run], loaded, benches)):
                with pytest.raises(MemoryError, match="rank 1"):
                    ending.result(timeout=60)


def test_a_death_is_the_cause_although_two_other_ranks_complain_first():
    (complaining, complaint), (dead, dying) = Pipe(), Pipe()
    complaint.send((RunFailed("rank 1: connection reset"), None))
    Timer(0.05, dying.close).start()
    with pytest.raises(EOFError):
        torchrun._cause(RunFailed("rank 0: connection reset"), [complaining, dead])


def still_running(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return list(filter(is_running, processes))


def test_no_rank_outlives_a_killed_worker_even_if_it_is_stuck(tmp_path):
    code = """if True:
        from wattathlon.workloads.base import Nodes
        from wattathlon.workloads.training.torchrun import Torchrun
        ranks = Torchrun(2, Nodes())
        input("started\\n")
    """
    scratch = {**os.environ, "WATTATHLON_BELL": str(tmp_path / "bell")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes, env=scratch, start_new_session=True) as worker:
        assert worker.stdout.readline() == b"started\n"
        family = psutil.Process(worker.pid).children(recursive=True)
        ranks = psutil.Process(worker.pid).children()[0].children()
        assert [os.getsid(rank.pid) for rank in ranks] == [rank.pid for rank in ranks] != []
        ranks[0].suspend()
        os.killpg(worker.pid, signal.SIGKILL)
    assert not still_running(family)


def test_more_replicas_or_nodes_than_there_are_is_unsupported(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    for changes, device, said in [
        ({"replicas": 4}, "cuda:1", "needs 4 devices in a node, and there are 3 from cuda:1"),
        ({"replicas": 2, "nodes": 2}, "cpu", "needs 2 nodes, and the platform has 1"),
        ({"devices_per_replica": 2}, "cpu", "pipeline of IPUs"),
    ]:
        with pytest.raises(Refused, match=said) as refusal:
            training_of("resnet-tiny", **changes).load(bench_of(device=Device(device)))
        assert refusal.value.status == "unsupported"


def test_a_looped_run_counts_updates_samples_tokens_and_the_checkpoints_bytes(phases, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_size))
    training = replace(EXACT, target_loss=0, device_iterations=3, checkpoint="on")
    results, _ = trained(training, phase_s=0.05, cache=str(tmp_path / "scratch"))
    marked = phases()
    updates = total(marked, "train", "iterations")
    assert list(dict(marked)) == ["load", "warmup", "train", "evaluate", "checkpoint"]
    assert results["updates"] == 3 + updates == results["losses"][-1][0]
    assert (total(marked, "train", "samples"), total(marked, "train", "tokens")) == (8 * updates, 8 * 16 * updates)
    assert (total(marked, "checkpoint", "bytes"), total(marked, "checkpoint", "checkpoints")) == (
        sum(synced),
        len(synced),
    )
    assert set(synced) == {results["checkpoint_bytes"]}
    assert results["checkpoint_bytes"] == approx(4 * results["parameters"], rel=0.05)
    assert not list((tmp_path / "scratch").iterdir())


def test_a_checkpoint_never_fills_the_disk(monkeypatch):
    monkeypatch.setattr(checkpoint.shutil, "disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(RunFailed, match=r"lacks twice the room.*checkpoint: off"):
        trained(replace(EXACT, max_updates=1, checkpoint="on"))


def test_each_compiled_run_compiles_once_and_before_its_warm_up(phases, monkeypatch):
    compiled_in, real_compile = [], torch.compile

    def compiler(graph, _):
        compiled_in.append([name for name, _ in phases()][-1:])
        return graph

    monkeypatch.setattr(torch, "compile", lambda module: real_compile(module, backend=compiler))
    training = training_of("resnet-tiny", image_size=8, batch_size=2, compile="on", target_loss=NEVER, max_updates=1)
    for _ in range(2):
        trained(training)
        assert [name for name, _ in phases()] == ["compile", "warmup", "load", "train", "evaluate"]
    assert compiled_in == [["load"], ["load"]]


@pytest.mark.parametrize(("target", "column"), [("target_loss", 1), ("target_accuracy", 2)])
def test_training_stops_at_the_first_evaluation_that_reaches_the_target(phases, target, column):
    training = training_of("resnet-tiny", image_size=16, classes=2, batch_size=8, eval_every_samples=16)
    level = {"target_loss": 0.4, "target_accuracy": 0.9}[target]
    results, _ = trained(replace(training, **{target: level}, eval_samples=32, max_updates=100))
    met = [row[1] <= level if column == 1 else row[2] >= level for row in results["evaluations"]]
    marked = phases()
    assert (results["reached"], results["stopped_by"], len(met) > 1) == (True, "target", True)
    assert met == [False] * (len(met) - 1) + [True]
    assert [name for name, _ in marked] == ["load", "warmup", "load", *["train", "evaluate"] * len(met)]
    assert total(marked, "train", "iterations") == results["updates"] == 2 * len(met)


@pytest.mark.parametrize(
    ("cap", "stopped_by", "updates"),
    [
        ({"max_updates": 3}, "max_updates", 3),
        ({"epochs": 2, "dataset_samples": 18}, "epochs", 5),
        ({"max_s": NEVER}, "max_s", 2),
    ],
)
def test_a_cap_ends_a_run_that_does_not_reach_its_target(cap, stopped_by, updates):
    results, _ = trained(replace(EXACT, **cap))
    assert (results["reached"], results["stopped_by"], results["updates"]) == (False, stopped_by, updates)


def test_a_loss_that_is_lost_fails_the_run():
    with pytest.raises(RunFailed, match="not finite"):
        trained(
            training_of("autoencoder-tiny", image_size=16, learning_rate=1e9, target_loss=NEVER, eval_every_samples=64)
        )


@given(st.integers(1, 1500))
@settings(max_examples=40)
def test_a_curve_keeps_its_ends_and_at_most_200_even_points(length):
    curve = Curve()
    for updates in range(1, length + 1):
        curve.add(updates, -updates)
    updates, values = np.array(curve.points()).T
    assert (updates[0], updates[-1], list(values)) == (1, length, list(-updates))
    assert min(length, 100) <= len(updates) <= 200
    assert len(set(np.diff(updates)[:-1])) <= 1


class Numbers:
    def __len__(self):
        return 7

    def sample(self, index, varied):
        return (torch.tensor(index),)


@given(*[st.integers(1, 3)] * 4)
@settings(max_examples=30)
def test_updates_get_the_same_samples_however_they_are_shared_and_an_epoch_has_each_once(micro, passes, ranks, calls):
    shared = Training(batch_size=micro, accumulation=passes, replicas=ranks, device_iterations=calls)
    single = Batches(Numbers(), Training(batch_size=1), 3, (0, 1))
    order = [int(single.read(number)[0]) for number in range(max(14, 2 * shared.batching().combined_batch))]
    assert sorted(order[:7]) == sorted(order[7:14]) == list(range(7))
    assert order[:7] != order[7:14]
    parts = [Batches(Numbers(), shared, 3, (rank, ranks)) for rank in range(ranks)]
    found = [torch.cat([part.read(number)[0].view(calls, -1) for part in parts], 1) for number in range(2)]
    assert torch.cat(found).flatten().tolist() == order[: 2 * shared.batching().combined_batch]


def test_berts_labels_are_the_tokens_under_its_masks():
    training = training_of("bert-tiny", batch_size=50)
    samples = open_data(training, 3).training
    tokens, positions, labels = Batches(samples, training, 3, (0, 1)).read(0)
    originals = torch.stack([samples.sample(index, None)[0] for index in range(50)])
    assert positions.shape == (50, 10)
    assert torch.equal(tokens.scatter(1, positions, labels), originals)
    assert float((tokens.gather(1, positions) == 511).float().mean()) == approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    ("model", "changes", "said"),
    [
        ("resnet-tiny", {"heads": 2}, "resnet has no heads"),
        ("resnet-tiny", {"architecture": "autoencoder"}, "autoencoder has no blocks_per_stage"),
        ("resnet-tiny", {"global_batch": 10, "replicas": 4}, "not a multiple of accumulation 1 times replicas 4"),
        ("resnet-tiny", {"global_batch": 16, "batch_size": 8}, "makes the micro-batch 16"),
        ("resnet-tiny", {"global_batch": 2, "replicas": 2, "image_size": 32}, "batch normalisation"),
        ("resnet-tiny", {"nodes": 2}, "not a multiple of nodes"),
        ("resnet-50", {"layers": 34}, "50, 101 or 152"),
        ("gpt2", {"sequence_tokens": 2048}, "beyond context_tokens"),
        ("bert-base", {"heads": 7}, "not a multiple of heads"),
        ("autoencoder", {"image_size": 100}, "multiple of 16"),
        ("autoencoder", {"target_accuracy": 0.5}, "has no accuracy"),
    ],
)
def test_parameters_that_do_not_go_together_are_named(model, changes, said):
    assert said in training_of(model, **changes).problem()


def picture(path, colour, mode="RGB", size=(24, 16), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)


@pytest.fixture
def photos(tmp_path):
    for number in range(10):
        picture(tmp_path / "my photos" / "train" / f"{number}.JPG", (200, 20 * number, 0))
        picture(tmp_path / "my photos" / "bus é" / "more" / f"{number}.png", (0, 20 * number, 200))
    for litter in (".DS_Store", "train/._0.JPG", "train/Thumbs.db", "__MACOSX/0.jpg", ".ipynb_checkpoints/a", "README"):
        write(tmp_path / "my photos" / litter, "no image")
    return tmp_path / "my photos"


def test_a_folder_of_classes_is_learned(photos):
    training = training_of("resnet-tiny", image_size=16, batch_size=6, data=str(photos), target_accuracy=1.0)
    assert Training.check([replace(training, data="my photos")], "cpu", photos.parent) == [
        "my photos has 18 samples to train on, and 2 held out."
    ]
    results, _ = trained(replace(training, eval_every_samples=18, epochs=20))
    assert (results["reached"], results["dataset_samples"]) == (True, 18)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_loaders_give_the_same_batches_and_end_with_their_run(photos):
    training = training_of("autoencoder-tiny", image_size=16, batch_size=4, data=str(photos), loaders=2)
    batches, before = Batches(open_data(training, 3).training, training, 3, (0, 1)), psutil.Process().children()
    feed = Feed(batches, 2, CPU)
    assert all(torch.equal(feed.take()[0], batches.read(number)[0]) for number in range(6))
    del feed
    trained(training)
    assert psutil.Process().children() == before

    for path in photos.glob("train/?.JPG"):
        path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(RunFailed, match=r"^\S.*\d\.JPG: it cannot be read as an image"):
        Feed(batches, 1, CPU)


@pytest.mark.parametrize(
    ("name", "mode", "colour"),
    [
        ("a.png", "L", 100),
        ("a.png", "I;16", 100 * 257),
        ("a.png", "RGBA", (100, 100, 100, 255)),
        ("a.gif", "RGB", (100, 100, 100)),
        ("a.jpeg", "CMYK", (155, 155, 155, 0)),
        ("a.tif", "I;16", 100 * 257),
    ],
)
def test_every_kind_of_image_gives_its_true_colour(tmp_path, name, mode, colour):
    for part in ("Train", "valid"):
        picture(tmp_path / part / name, colour, mode)
    (pixels,) = open_data(training_of("autoencoder-tiny", data=str(tmp_path)), 0).held_out.sample(0, None)
    assert pixels.shape == (3, 64, 64)
    assert pixels.unique().tolist() == [approx(100, abs=1)]


def test_a_photo_is_turned_upright(tmp_path):
    image, exif = Image.new("L", (32, 32)), Image.Exif()
    image.paste(255, (0, 0, 32, 16))
    exif[0x0112] = 3
    for name in "ab":
        image.save(tmp_path / f"{name}.jpg", exif=exif)
    (pixels,) = open_data(training_of("autoencoder-tiny", data=str(tmp_path)), 0).held_out.sample(0, None)
    assert (int(pixels[0, 0, 0]), int(pixels[0, -1, 0])) == (0, 255)


@pytest.mark.parametrize(
    ("spoil", "changes", "said"),
    [
        (lambda folder: None, {"data": "photos"}, "photos: there is no such folder"),
        (lambda folder: None, {"data": "my photos/train"}, "0 folder.*two classes"),
        (lambda folder: None, {"checkpoint_folder": "away"}, "checkpoint_folder: .*away is no folder"),
        (lambda folder: (folder / "car").mkdir(), {}, "car: this class has no image"),
        (lambda folder: picture(folder / "car/1.png", 0), {"classes": 2}, "3 classes, and the model 2. Raise"),
        (lambda folder: [picture(folder / f"train/{name}/1.png", 0) for name in "ab"], {}, "one class, or hold"),
        (lambda folder: picture(folder / "1.png", 0), {}, r"1\.png: it is in no class"),
        (lambda folder: write(folder / "train/3.JPG", "<html>"), {}, r"3\.JPG: it cannot be read as an image"),
    ],
)
def test_a_bad_folder_of_images_is_refused_before_any_run(photos, spoil, changes, said):
    spoil(photos)
    with pytest.raises(InputError, match=said):
        Training.check([training_of("resnet-tiny", **{"data": "my photos", **changes})], "cpu", photos.parent)


def tokens_of(folder, length=4):
    data = open_data(training_of("gpt2-tiny", data=str(folder), sequence_tokens=length), 0)
    return [[token for index in range(len(part)) for token in part.sample(index, None)[0].tolist()] for part in data]


@pytest.mark.parametrize("kind", ["uint8", "uint16", ">i4", "int64"])
def test_token_arrays_are_joined_and_their_last_tenth_held_out(tmp_path, kind):
    np.save(tmp_path / "a.npy", np.arange(30).astype(kind))
    np.save(tmp_path / "b.npy", np.zeros(0, kind))
    np.save(tmp_path / "c.npy", np.arange(30, 82).astype(kind).reshape(4, 13))
    assert tokens_of(tmp_path) == [list(range(72)), list(range(72, 80))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_gives_the_same_bytes_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "train.txt").write_bytes("café\r\nau lait".encode(encoding))
    (tmp_path / "val.TXT").write_bytes("thé".encode(encoding))
    assert list(map(bytes, tokens_of(tmp_path))) == ["café\nau lai".encode(), "thé".encode()]


def test_a_tokenizer_in_the_folder_is_used(tmp_path):
    model = {"type": "WordLevel", "vocab": {"?": 0, "to": 1, "be": 2, "or": 3}, "unk_token": "?"}
    write(tmp_path / "tokenizer.json", json.dumps({"model": model, "pre_tokenizer": {"type": "Whitespace"}}))
    write(tmp_path / "play.txt", "to be or not to be")
    assert tokens_of(tmp_path, 3) == [[1, 2, 3], [0, 1, 2]]


def array_bytes(values):
    np.save(saved := io.BytesIO(), values)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.bin", bytes(999), "holds no .txt or .npy file"),
        ("a.txt", b"short", "5 tokens make fewer than 2 sequence"),
        ("a.txt", gzip.compress(bytes(999)), "no plain text"),
        ("a.npy", b"1,2,3\n" * 99, "no NumPy array"),
        ("a.npy", array_bytes(np.ones(200)), "tokens are integers"),
        ("a.npy", array_bytes(np.arange(200))[:-8], "cut short"),
        ("a.npy", array_bytes(np.asfortranarray(np.ones((20, 20), int))), "column by column"),
        ("a.npy", array_bytes(np.arange(449, 649)), "token 63 is 512, and the model's run from 0 to 511. Raise"),
        ("tokenizer.json", b"{", "it does not load"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_folder_of_text_is_refused_before_any_run(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=said):
        Training.check([training_of("gpt2-tiny", data=str(tmp_path))], "cpu", Path())
