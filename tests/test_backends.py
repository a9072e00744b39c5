"""Each back end against a stand-in for its vendor's package. The reference is plain PyTorch on one large batch."""

import copy
import multiprocessing
import os
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from helpers import ROOT
from servers import free_port
from stand_ins import gaudi, gpu, ipu, tpu
from stand_ins.accelerator import Packages
from wattathlon.errors import InputError
from wattathlon.workloads.backends.base import Optimiser
from wattathlon.workloads.backends.pipeline import stages
from wattathlon.workloads.base import Bench, Refused
from wattathlon.workloads.batching import Batching
from wattathlon.workloads.collective import Collective
from wattathlon.workloads.device import Device, is_out_of_memory, probe
from wattathlon.workloads.llm import Llm
from wattathlon.workloads.primitive import Primitive
from wattathlon.workloads.square_wave import SquareWave
from wattathlon.workloads.training import Training

SGD, ADAMW = Optimiser("sgd", 0.1), Optimiser("adamw", 0.01)
GPUS = ("cuda", "rocm", "xpu", "mps")
LAZY = ("hpu lazy", "xla", "xla 2.3")
QUEUED = (*GPUS, "hpu eager", *LAZY)
WORDS = 11
SMALL = Training(
    architecture="autoencoder",
    width=2,
    latent_width=2,
    image_size=16,
    global_batch=6,
    accumulation=3,
    eval_samples=6,
    target_loss=1e-9,
    max_updates=2,
)


class Model(torch.nn.Module):
    """Its head is declared first, and may share the embedding's weights."""

    def __init__(self, widths=(8, 8, 8, 8), is_tied=True):
        super().__init__()
        torch.manual_seed(0)
        self.head = torch.nn.Linear(8, WORDS)
        self.embedding = torch.nn.Embedding(WORDS, 8)
        self.layers = torch.nn.ModuleList(
            torch.nn.Sequential(torch.nn.Linear(8, width), torch.nn.Tanh(), torch.nn.Linear(width, 8))
            for width in widths
        )
        if is_tied:
            self.head.weight = self.embedding.weight

    def forward(self, tokens, noise, labels):
        hidden = self.embedding(tokens) + noise.float()
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        scores = self.head(hidden) * (1 if self.training else 0.5)
        return torch.nn.functional.cross_entropy(scores, labels), (scores.argmax(1) == labels).float().mean()


def data(samples):
    seeded = torch.Generator().manual_seed(1)
    tokens, labels = torch.randint(WORDS, (2, samples), generator=seeded)
    return tokens.clone(), torch.randn(samples, 8, generator=seeded), labels.clone()


def reference(batching, optimiser=SGD, steps=2, **shape):
    """Return the last update's loss, the weights, and the scores on the same samples."""
    model, tensors = Model(**shape), data(batching.combined_batch)
    if optimiser.name == "sgd":
        update = torch.optim.SGD(model.parameters(), optimiser.learning_rate, momentum=0.9)
    else:
        update = torch.optim.AdamW(model.parameters(), optimiser.learning_rate)
    for batch in steps * list(zip(*(tensor.split(batching.global_batch) for tensor in tensors), strict=True)):
        update.zero_grad()
        loss, _ = model(*batch)
        loss.backward()
        update.step()
    return loss.item(), model.state_dict(), [score.item() for score in model.eval()(*tensors)]


def trained(stepper, tensors, steps=2):
    loss = [stepper.step(*tensors) for _ in range(steps)][-1]
    return loss.item(), stepper.weights(), [score.item() for score in stepper.evaluate(*tensors)]


def assert_alike(found, expected, tolerance=1e-4):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_dtype=False)


pytestmark = pytest.mark.usefixtures("_one_thread")


@pytest.fixture
def system(monkeypatch, tmp_path):
    """Return a function that sets a stand-in up, and gives its books and the prepared device."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ))

        def set_up(name, index=0, **options):
            kind, _, variant = name.partition(" ")
            stand_ins = {
                "cpu": nullcontext,
                "hpu": lambda: gaudi.cards(monkeypatch, tmp_path, variant == "lazy", **options),
                "xla": lambda: tpu.chips(monkeypatch, tmp_path, release=f"{variant or 2.9}.0", **options),
                "ipu": lambda: ipu.ipus(monkeypatch, **options),
            }
            books = stack.enter_context(stand_ins.get(kind, lambda: gpu.gpus(monkeypatch, kind))())
            device = Device(probe(f"{kind}:{index}")["name"])
            device.prepare(None)
            return books, device

        yield set_up


def test_the_ipu_example_has_16_ipus_a_global_batch_of_8192_and_65536_samples_a_call(system):
    batching = Batching(micro_batch=1, accumulation=2048, replicas=4, devices_per_replica=4, device_iterations=8)
    assert (batching.devices, batching.global_batch, batching.combined_batch) == (16, 8192, 65536)
    host, device = system("ipu", count=16)
    stepper = device.backend.stepper(Model(is_tied=False), SGD, batching, "float32", False)
    with mock.patch.object(ipu.PoplarExecutor, "__call__", return_value=(torch.ones(65536), None)):
        stepper.step(*data(65536))
    (program,) = host.programs
    options = program.options
    assert (program.micro_batch, options.accumulation, options.replicas, options.iterations) == (1, 2048, 4, 8)
    assert (host.held, program.stages, device.backend.processes(batching)) == (16, [0, 1, 2, 3], 1)


@settings(max_examples=15)
@given(st.integers(1, 5), st.integers(1, 4), st.integers(1, 3), st.sampled_from([SGD, ADAMW]))
def test_accumulation_equals_one_large_batch(micro_batch, accumulation, iterations, optimiser):
    batching = Batching(micro_batch, accumulation, device_iterations=iterations)
    stepper = Device("cpu").backend.stepper(Model(), optimiser, batching, "float32", False)
    assert_alike(trained(stepper, data(batching.combined_batch)), reference(batching, optimiser), 1e-3)


@pytest.mark.parametrize(
    ("name", "optimiser"), [*((name, SGD) for name in ("cpu", *QUEUED, "ipu")), ("xla", ADAMW), ("ipu", ADAMW)]
)
def test_every_back_end_trains_alike_and_can_start_again(system, name, optimiser):
    batching = Batching(3, accumulation=2, device_iterations=2)
    model = Model(widths=(8,))
    expected = reference(batching, optimiser, widths=(8,))
    first = copy.deepcopy(model.state_dict())
    stepper = system(name)[1].backend.stepper(model, optimiser, batching, "float32", False)
    before = trained(stepper, data(12))
    stepper.restart(first)
    assert_alike(stepper.weights(), first)
    assert_alike(before, expected)
    assert_alike(trained(stepper, data(12)), expected)
    with pytest.raises(ValueError, match="takes 12 samples in this process, and was given 24"):
        stepper.step(*data(24))


@pytest.mark.parametrize("name", QUEUED)
def test_a_step_starts_all_its_work_and_only_synchronising_waits_for_it(system, name):
    books, device = system(name)
    stepper = device.backend.stepper(Model(widths=()), SGD, Batching(2, accumulation=3), "float32", False)
    for _ in range(2):
        stepper.step(*data(6))
    assert (books.waits, books.noted, books.started["addmm"], books.done) == (0, [], 6, {})
    device.backend.place(torch.ones(2)).add_(1)
    device.synchronise()
    assert not books.is_busy
    assert books.done["addmm"] == 6


@pytest.mark.parametrize("name", ["hpu lazy", "xla"])
def test_a_lazy_device_compiles_a_few_graphs_however_many_passes_and_none_after_two_steps(system, name):
    books, device = system(name)
    model = Model(widths=())
    first, tensors = copy.deepcopy(model.state_dict()), [device.backend.place(tensor) for tensor in data(24)]
    stepper = device.backend.stepper(model, SGD, Batching(2, accumulation=12), "float32", False)
    for _ in range(2):
        stepper.step(*tensors)
    compiled = set(books.graphs)
    assert len(compiled) <= 6
    assert max(sum(operation == "addmm" for operation, _ in graph) for graph in compiled) == 1
    stepper.restart(first)
    books.graphs.clear()
    stepper.step(*tensors)
    assert set(books.graphs) <= compiled


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        *((name, "bfloat16") for name in ("cpu", "cuda", "hpu lazy", "xla")),
        *((name, "float16") for name in ("cpu", "rocm", "xpu", "mps", "ipu")),
    ],
)
def test_mixed_precision_computes_in_its_type_and_learns_the_same(system, name, precision):
    batching, model, types = Batching(8, accumulation=2), Model(widths=(8,)), set()
    expected = reference(batching, steps=3, widths=(8,))
    model.head.register_forward_hook(lambda module, inputs, scores: types.add(scores.dtype))
    books, device = system(name)
    with mock.patch.object(torch.amp, "GradScaler", wraps=torch.amp.GradScaler) as scaler:
        if name == "cpu":
            scaler.side_effect = lambda kind: torch.GradScaler(kind, init_scale=1024.0)
        loss, weights, _ = trained(device.backend.stepper(model, SGD, batching, precision, False), data(16), 3)
    assert types == {getattr(torch, precision)}
    assert_alike((loss, weights), expected[:2], 0.03)
    if name == "ipu":
        assert (books.programs[0].options.scaling, model.head.weight.dtype) == (True, torch.float32)
    else:
        assert scaler.call_args_list == ([mock.call(device.kind)] if precision == "float16" else [])
        assert weights["head.weight"].dtype == torch.float32


def test_float16_keeps_gradients_that_would_vanish_unscaled():
    class Faint(torch.nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs).float().mean() * 1e-8, torch.zeros(())

    model = Faint(1, 1, bias=False)
    before = model.weight.item()
    Device("cpu").backend.stepper(model, Optimiser("sgd", 1e7), Batching(1), "float16", False).step(torch.ones(1, 1))
    assert before - model.weight.item() == approx(0.1, rel=0.01)


@pytest.mark.parametrize(
    ("name", "batching", "precision", "reason"),
    [
        ("xla", Batching(1), "float16", "trains in float32 or bfloat16, and not in float16"),
        ("hpu eager", Batching(1), "float16", "a Gaudi card trains in"),
        ("ipu", Batching(1), "bfloat16", "an IPU trains in float32 or float16"),
        ("cuda", Batching(1, devices_per_replica=2), "float32", "a pipeline of IPUs"),
        ("ipu", Batching(1, replicas=3), "float32", "are 3, and PopTorch takes a power of two"),
        ("ipu", Batching(1, replicas=8), "float32", "are 8, and this host offers 4"),
        ("ipu", Batching(1, 4, devices_per_replica=2), "float32", "5 stages.*Raise accumulation to 5"),
    ],
)
def test_training_that_a_device_cannot_do_is_unsupported(system, name, batching, precision, reason):
    backend = system(name)[1].backend
    with pytest.raises(Refused, match=reason) as refused:
        backend.stepper(Model(), SGD, batching, precision, False).step(*data(batching.combined_batch))
    assert refused.value.status == "unsupported"


def test_a_precision_that_autocast_would_quietly_drop_is_unsupported(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda kind, dtype: nullcontext())
    with pytest.raises(Refused, match="no mixed precision with bfloat16 on a CPU"):
        Device("cpu").backend.stepper(Model(), SGD, Batching(1), "bfloat16", False)


@pytest.mark.parametrize(("name", "compilers"), [("hpu eager", ["hpu_backend"]), ("hpu lazy", [])])
def test_gaudi_compiles_with_its_own_back_end_unless_it_is_lazy(system, name, compilers):
    books, device = system(name)
    device.backend.stepper(Model(), SGD, Batching(1), "float32", True)
    assert books.compilers == compilers


def test_the_step_calls_what_was_compiled(monkeypatch):
    calls = []
    monkeypatch.setattr(torch, "compile", lambda module: lambda *tensors: calls.append(1) or module(*tensors))
    Device("cpu").backend.stepper(Model(), SGD, Batching(1, 2), "float32", True).step(*data(2))
    assert len(calls) == 2


def replica(system, name, rank, port, batching, results):
    books, device = system(name, rank, **({} if name == "cpu" else {"count": 2}))
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "MASTER_PORT": port}
    os.environ.update({name: str(value) for name, value in place.items()}, MASTER_ADDR="127.0.0.1")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    device.backend.join()
    model, exchanges = Model(widths=(8,)), []
    with torch.no_grad():
        model.head.bias += rank
    stepper = device.backend.stepper(model, SGD, batching, "float32", False)
    if name != "xla":
        stepper._replicated.register_comm_hook(None, lambda _, bucket: exchanges.append(1) or allreduce_hook(_, bucket))
    _, weights, scores = trained(stepper, [tensor.chunk(2)[rank] for tensor in data(batching.combined_batch)])
    device.backend.leave()
    own = books and (books.chips if name == "xla" else books.module)
    torch.save((weights, scores, books.exchanges if name == "xla" else len(exchanges), own), results / f"{rank}.pt")


@pytest.mark.parametrize(
    ("name", "taken"), [("cpu", [None, None]), ("hpu lazy", ["0", "1"]), ("xla", ["0", "1"])], ids=str
)
def test_two_replicas_equal_one_and_exchange_gradients_once_an_update(system, tmp_path, name, taken):
    batching, port = Batching(2, accumulation=3, replicas=2), free_port()
    # A new interpreter would take seconds to import PyTorch.
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=replica, args=(system, name, rank, port, batching, tmp_path)) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(60)
        process.kill()
    for rank in range(2):
        weights, scores, exchanges, own = torch.load(tmp_path / f"{rank}.pt")
        assert_alike((weights, scores), reference(batching, widths=(8,))[1:])
        assert (exchanges, own) == (2, taken[rank])


@pytest.mark.parametrize(("name", "collectives"), [("cuda", "nccl"), ("rocm", "nccl"), ("xpu", "xccl")])
def test_a_gpu_is_chosen_before_its_process_joins(system, monkeypatch, name, collectives):
    books, joined = system(name)[0], []
    monkeypatch.setattr(torch.distributed, "is_xccl_available", lambda: True)
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda kind: joined.append((kind, books.current)))
    Device(f"{name}:1").backend.join()
    assert joined == [(collectives, 1)]


@pytest.mark.parametrize(("name", "reason"), [("xla", "one of its 4 chips or all"), ("mps", "cannot join")])
def test_a_group_that_could_never_form_is_unsupported(system, name, reason):
    device = system(name)[1]
    os.environ.update(WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    with pytest.raises(Refused, match=reason):
        device.backend.join()


def test_ipu_replicas_and_pipelines_train_alike_and_take_turns_with_evaluation(system):
    host, device = system("ipu", count=4)
    batching = Batching(2, accumulation=5, replicas=2, devices_per_replica=2, device_iterations=2)
    for _ in range(2):
        stepper = device.backend.stepper(Model(), SGD, batching, "float32", False)
        trained(stepper, data(40), 1)
        assert host.programs[-2].isAttachedToDevice()
        assert_alike(trained(stepper, data(40), 1), reference(batching))
    assert (host.compiles, host.programs[0].stages) == (4, [0, 1, 0])
    device.release()
    assert host.held == 0


@settings(max_examples=25)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=9), st.integers(2, 4))
def test_a_pipeline_gives_each_device_weights_in_the_order_of_a_pass(widths, devices):
    model = Model(widths, is_tied=False)
    in_order = [model, *(module for layer in model.layers for module in layer.modules()), model.head]
    starts = stages(model, data(1), devices)
    places = [in_order.index(layer) for layer, _ in starts]
    assert [device for _, device in starts] == list(range(devices))
    assert places == sorted(set(places))
    assert len(widths) < devices - 1 or all(layer in model.layers for layer, _ in starts[1:])


def test_a_pipeline_is_cut_where_the_weights_are_most_even():
    model = Model((900, 300, 300, 300), is_tied=False)
    assert stages(model, data(1), 2) == [(model, 0), (model.layers[1], 1)]
    with pytest.raises(Refused, match=r"2 layer\(s\) with weights, too few for 4"):
        stages(Model((), is_tied=False), data(1), 4)


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("rocm", torch.OutOfMemoryError("HIP out of memory. Tried to allocate 2.00 GiB.")),
        *(("hpu lazy", error) for error in gaudi.OUT_OF_MEMORY),
        *(("xla", error) for error in tpu.OUT_OF_MEMORY),
        ("ipu", ipu.OUT_OF_MEMORY),
    ],
)
def test_each_vendors_way_to_run_out_of_memory_is_known(system, name, error):
    books, device = system(name)
    stepper = device.backend.stepper(Model(), SGD, Batching(65), "float32", False)
    books.full = error
    with pytest.raises(type(error)) as raised:
        stepper.step(*data(65))
    assert device.backend.is_out_of_memory(raised.value)
    assert is_out_of_memory(raised.value)
    device.release()


def test_other_errors_are_not_taken_for_it():
    errors = ipu.Error("Failed to acquire 4 IPU(s)"), RuntimeError("RESOURCE_EXHAUSTED: quota"), ValueError("memory")
    assert not any(map(is_out_of_memory, errors))


@pytest.mark.parametrize(
    ("name", "found", "identity"),
    [
        ("cuda", ("cuda:0", "GPU-0", 2), {"device": "Stand-in cuda"}),
        ("rocm", ("cuda:0", f"GPU-{gpu.HIP_UUID}", 2), {"device": "Stand-in rocm"}),
        ("xpu", ("xpu:0", None, 2), {"device": "Stand-in xpu"}),
        ("mps", ("mps:0", None, 1), {"device": "mps"}),
        ("hpu lazy", ("hpu:0", None, 8), {"device": "GAUDI2", "habana": "unknown", "execution": "lazy"}),
        ("hpu eager", ("hpu:0", None, 8), {"device": "GAUDI2", "habana": "unknown", "execution": "eager"}),
        ("xla", ("xla:0", None, 4), {"device": "TPU v5e", "torch_xla": "2.9.0"}),
        ("ipu", ("ipu:0", None, 4), {"device": "Graphcore ipu2", "poptorch": "3.4.0-stand-in"}),
    ],
)
def test_each_kind_is_found_counted_and_described(system, name, found, identity):
    device, kind = system(name)[1], name.split()[0]
    answer = dict(zip(("name", "uuid", "count"), found, strict=True))
    assert probe("auto") == probe(kind) == probe(found[0]) == answer
    assert device.prepare(None) == {**identity, "torch": torch.__version__, "threads": torch.get_num_threads()}
    with pytest.raises(InputError, match=f"finds {found[2]} {kind} device"):
        probe(f"{kind}:{found[2]}")


def test_a_device_that_is_not_there_is_refused_with_the_cause(system, monkeypatch):
    def broken():
        raise ImportError("Unable to import PopTorch,\n this can be caused by an incompatible SDK")

    Packages(monkeypatch, {"poptorch": broken})
    assert probe("auto") == {"name": "cpu", "uuid": None, "count": 1}
    for kind, cause in {"ipu": "PopTorch, this can", "hpu": "habana_frameworks", "xla": "torch_xla"}.items():
        with pytest.raises(InputError, match=f"cannot import .*{cause}.*vendor's Python"):
            probe(kind)
    system("cuda")
    with pytest.raises(InputError, match="finds 0 rocm device"):
        probe("rocm")


def test_xla_without_a_tpu_is_refused_unless_another_runtime_is_named(system):
    with pytest.raises(InputError, match="finds 0 xla device"):
        system("xla", count=0)
    os.environ["PJRT_DEVICE"] = "CPU"
    assert Device(probe("xla")["name"]).prepare(None)["device"] == "XLA CPU"


@pytest.mark.parametrize(
    ("name", "variable", "taken"),
    [("hpu lazy", "HABANA_VISIBLE_MODULES", "module"), ("xla", "TPU_VISIBLE_CHIPS", "chips")],
)
def test_a_worker_leaves_its_device_free_until_it_has_work_for_it(system, name, variable, taken):
    os.environ[variable] = "2,3"
    books, device = system(name, 1)
    device.release()
    device.synchronise()
    assert (books.is_taken, device.backend.count()) == (False, 2)
    device.backend.place(torch.ones(1))
    assert getattr(books, taken) == "3"


@pytest.mark.parametrize("name", ["xla", "xla 2.3"])
def test_float32_on_a_tpu_is_not_rounded_to_bfloat16(system, name):
    assert system(name)[0].precision == "highest"


def test_a_tpus_random_numbers_follow_the_seed(system):
    books, device = system("xla")
    stepper = device.backend.stepper(Model(()), SGD, Batching(1), "float32", False)
    torch.manual_seed(7)
    stepper.step(*data(1))
    assert books.seed == 7


def test_ipus_report_power_while_they_are_held(system):
    system("ipu")
    assert os.environ["GCDA_MONITOR"] == "1"


@pytest.mark.parametrize(
    ("name", "placement"), [("hpu lazy", {}), ("xla", {}), ("ipu", {"replicas": 2, "devices_per_replica": 2})], ids=str
)
def test_the_training_workload_gives_the_cpus_losses(system, name, placement):
    def results(device, **changes):
        bench, training = Bench(device, 1, 0, 0), replace(SMALL, **changes)
        return training.run(training.load(bench), bench)

    expected, found = results(Device("cpu")), results(system(name)[1], **placement)
    assert (found["updates"], found["global_batch"]) == (2, 6)
    assert_alike(*([one["losses"], one["eval_loss"]] for one in (found, expected)))


@pytest.mark.parametrize("name", ["hpu eager", *LAZY])
def test_every_step_of_a_primitive_runs_before_its_phase_ends(system, name):
    books, device = system(name)
    counts = []

    class Counting(Bench):
        def repeat(self, name, step, at_least_s=None, **work):
            before = books.done["mm"]
            super().repeat(name, lambda: [step() for _ in range(5)], 0, **work)
            counts.append((books.done["mm"] - before, books.is_busy))

    results = Primitive(width=8, sequence_tokens=4, cache_bytes=200).run(None, Counting(device, 0, 0, 0))
    assert (results["buffers"], counts) == (2, [(5, False), (5, False)])


@pytest.mark.parametrize("name", ["hpu lazy", "xla"])
def test_a_square_wave_leaves_no_work_for_its_low_phase(system, monkeypatch, name):
    books, device = system(name)
    rests = []
    monkeypatch.setattr("time.sleep", lambda _: rests.append((books.is_busy, books.done["mm"])))
    SquareWave(0.02, 0.005, 0.005).run(None, Bench(device, 0, 0, 0))
    assert [busy for busy, _ in rests] == [False] * len(rests)
    assert rests[-1][1] > rests[0][1] > 0


@pytest.mark.parametrize(
    ("name", "workload", "reason"),
    [
        *(("ipu", one, "only whole compiled models") for one in (Llm(), Primitive(), Collective(), SquareWave())),
        ("xla", Llm(), "llm needs operations to run as they come"),
        ("xla", Collective("host_to_device"), "defers them"),
        ("hpu lazy", Llm(), "Set PT_HPU_LAZY_MODE=0"),
    ],
)
def test_work_that_cannot_be_timed_on_a_device_is_unsupported(system, name, workload, reason):
    bench = Bench(system(name)[1], 0, 0, 0)
    with pytest.raises(Refused, match=reason) as refused:
        workload.run(workload.load(bench), bench)
    assert refused.value.status == "unsupported"


def test_back_ends_import_on_python_38_with_no_pytorch(python38):
    code = "from wattathlon.workloads.device import *; print(*(Device(kind).backend.kind for kind in ACCELERATORS))"
    done = subprocess.run([python38, "-Bc", code], cwd=ROOT / "src", capture_output=True, text=True)
    assert done.stdout == "cuda cuda xpu mps hpu xla ipu\n", done.stderr
