"""The workload `llm`: its tokens, counts, phases and layouts."""

import time
from dataclasses import dataclass, field, replace

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from torch.utils.flop_counter import FlopCounterMode

from wattathlon import bundle
from wattathlon.files import digest
from wattathlon.record.markers import now_ns
from wattathlon.study.document import Document
from wattathlon.workloads import llm_compile, llm_model
from wattathlon.workloads.base import Bench, Refused, RunFailed
from wattathlon.workloads.device import Device
from wattathlon.workloads.llm import Llm
from wattathlon.workloads.llm_model import Recipe
from wattathlon.workloads.llm_part import Part
from wattathlon.workloads.llm_request import Stage
from wattathlon.workloads.llm_size import Size
from wattathlon.workloads.llm_split import Cut

SHAPES = Document(bundle.MODELS).content["llm"]
LENGTHS = {"batch_size": 2, "prompt_tokens": 9, "output_tokens": 4}
SMALL = Llm(layers=3, width=64, heads=4, kv_heads=2, ffn_width=95, vocabulary=128, **LENGTHS)
REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.usefixtures("_one_thread")


@pytest.fixture
def bench():
    return Bench(Device("cpu"), seed=3, warmup_s=0, phase_s=0)


@pytest.fixture
def marks(marked):
    """Return the phases marked so far: name, begin, end and work."""
    return lambda: [(begin["name"], begin["t"], end["t"], end["work"]) for begin, end in marked()]


def saved(folder, kind, **more):
    """Save a small model of some architecture. Its weights are large, so that its tokens depend on the context."""
    shape = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 96}
    tokens = {"vocab_size": 128, "pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **shape, **tokens, initializer_range=0.2, **more)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for weights in model.parameters():
        weights.data += 0.1 * torch.randn_like(weights) * (weights.ndim == 1)
    model.save_pretrained(folder)
    return Llm(model=str(folder), **LENGTHS)


def generated(llm, prompts):
    model = transformers.AutoModelForCausalLM.from_pretrained(llm.model, dtype=torch.float32)
    greedy = {"do_sample": False, "max_new_tokens": llm.output_tokens, "eos_token_id": None}
    return model.generate(prompts, attention_mask=torch.ones_like(prompts), **greedy)[:, llm.prompt_tokens :].tolist()


def test_a_real_model_gives_the_tokens_of_generate(bench):
    try:
        folder = snapshot_download(REAL, allow_patterns=["config.json", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"{REAL} cannot be fetched from Hugging Face: {type(error).__name__}")
    llm = Llm(model=folder, batch_size=2, prompt_tokens=6, output_tokens=8)
    engine = llm.load(bench)
    results = llm.run(engine, bench)
    tokens = generated(llm, engine.part.prompts)
    assert len({token for row in tokens for token in row}) > 4
    assert (results["output_digest"], results["parameters"]) == (digest(tokens), 134_515_008)


@pytest.mark.parametrize(
    ("kind", "more"), [("gpt2", {}), ("mistral", {"sliding_window": 6, "num_key_value_heads": 2}), ("mamba", {})]
)
def test_each_kind_of_cache_gives_the_tokens_of_generate_however_often_decode_repeats(tmp_path, bench, kind, more):
    llm = saved(tmp_path, kind, **more)
    engine = llm.load(bench)
    results = llm.run(engine, replace(bench, phase_s=0.05))
    assert results["output_digest"] == digest(generated(llm, engine.part.prompts))
    engine.part.begin(llm)
    engine.part.generate()
    first = engine.part.logits()
    for _ in range(2):
        engine.part.decode()
        assert torch.equal(engine.part.logits(), first)


def test_weights_that_are_missing_are_not_made_up(tmp_path, bench):
    llm = saved(tmp_path, "llama")
    transformers.AutoConfig.from_pretrained(tmp_path, num_hidden_layers=3).save_pretrained(tmp_path)
    with pytest.raises(RunFailed, match=r"lacks 9 of the model's weights, such as model\.layers\.2"):
        llm.load(bench)


def test_phases_count_the_tokens_that_pass_through_the_model(bench, marks):
    llm = replace(SMALL, idle="on", attention="eager")
    engine, fed = llm.load(bench), []
    engine.part.model.register_forward_pre_hook(
        lambda _, __, inputs: fed.append((now_ns(), inputs["input_ids"].numel())), with_kwargs=True
    )
    results = llm.run(engine, replace(bench, phase_s=0.05))
    assert [name for name, *_ in marks()] == ["warmup", "warmup", "prefill", "idle", "decode"]
    seen = {name: sum(n for t, n in fed if begin < t < end) for name, begin, end, _ in marks()}
    (*_, prefill), (_, begin, end, _), (_, start, stop, decode) = marks()[2:]
    assert (seen["idle"], end - begin >= 0.05e9) == (0, True)
    assert seen["prefill"] == prefill["tokens"] == prefill["input_tokens"] == 18 * prefill["iterations"]
    assert seen["decode"] == decode["tokens"] == decode["output_tokens"] == 6 * decode["iterations"]
    assert prefill["output_tokens"] == 2 * prefill["iterations"]
    assert results["timed_steps"] == 3 * decode["iterations"]
    assert 0 < results["per_token_s"] * results["timed_steps"] <= (stop - start) / 1e9
    assert 0 < results["per_token_p50_s"] <= results["per_token_p90_s"] <= results["per_token_p99_s"]
    assert results["tokens_per_s"] == approx(2 * 13 / (results["first_token_s"] + 3 * results["per_token_s"]))
    assert (results["engine"], results["attention"]) == ("transformers", "eager")
    digests = [llm.run(llm.load(one), one)["output_digest"] for one in (bench, replace(bench, seed=4))]
    assert digests[0] == results["output_digest"] != digests[1]


def test_flops_are_pytorchs_less_the_masked_half_of_attention(bench, marks):
    llm = replace(SMALL, attention="eager")
    engine = llm.load(bench)
    llm.run(engine, bench)
    engine.part.begin(llm)
    masked = {"prefill": 4 * 2 * 3 * 64 * sum(range(9)), "decode": 0}
    for name, _, _, work in marks()[-2:]:
        engine.part._mode = torch.no_grad
        with FlopCounterMode(display=False) as counted:
            getattr(engine.part, name)()
        assert work["flops"] == counted.get_total_flops() - masked[name]
    weights, kv = 3 * (2 * 64 * 64 + 2 * 64 * 32 + 3 * 64 * 95) + 128 * 64, 2 * 3 * 32
    assert [work["bytes"] / 4 for *_, work in marks()[-2:]] == [weights + 18 * kv, 3 * weights + 2 * 33 * kv]


def test_llama_3_has_its_published_size():
    size = Size.of(Recipe(Llm(**SHAPES["llama-3.1-8b"]), 0, None).skeleton())
    assert (size.parameters, 2 * size.kv_values) == (8_030_261_248, 131_072)


@settings(max_examples=40)
@given(st.integers(1, 30), st.integers(1, 9), st.data())
def test_a_slice_of_random_weights_is_that_of_the_whole(rows, width, data):
    index = tuple(slice(*sorted(data.draw(st.integers(0, size)) for _ in "ab")) for size in (rows, width))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(llm_model, "BLOCK_VALUES", 20)
        whole, part = (
            Recipe(SMALL, 1, None)._drawn(Cut("w", (rows, width), i, None)) for i in [(slice(None),) * 2, index]
        )
    assert torch.equal(whole[index], part)
    assert len(whole.unique()) == rows * width


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({"vocabulary": 10**12}, "out_of_memory", "GB for the weights on cpu"),
        ({"batch_size": 10**12}, "out_of_memory", "GB for the KV cache"),
        ({"tensor_parallel": 3}, "unsupported", "3 does not divide the model's 4 heads"),
        ({"pipeline_parallel": 4}, "unsupported", "more than the model's 3 layers"),
        ({"attention": "flash_attention_2"}, "unsupported", "(?i)flash"),
    ],
)
def test_what_cannot_run_is_a_result_found_before_it_is_tried(bench, changes, status, said):
    llm = replace(SMALL, **changes)
    with pytest.raises(Refused, match=said) as refused:
        llm.run(llm.load(bench), bench)
    assert refused.value.status == status


def test_too_few_devices_are_unsupported(bench, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    with pytest.raises(Refused, match="4 ranks need a device each, and there are 3") as refused:
        replace(SMALL, tensor_parallel=2, replicas=2).load(replace(bench, device=Device("cuda:0")))
    assert refused.value.status == "unsupported"


def test_two_processes_give_the_logits_of_one_and_each_holds_a_part(tmp_path, bench, marks):
    replicated = replace(SMALL, replicas=2)
    engine = replicated.load(bench)
    try:
        results = replicated.run(engine, bench)
        assert (marks()[-1][3]["tokens"], results["devices"]) == (2 * 2 * 3, 2)
        doubled = replace(SMALL, batch_size=4)
        assert results["output_digest"] == doubled.run(doubled.load(bench), bench)["output_digest"]
        # One KV head is copied to both shards, a bias is added once, and a tied head is read from the embedding.
        stored = saved(tmp_path, "llama", num_key_value_heads=1, attention_bias=True, tie_word_embeddings=True)
        for whole, folder in ((SMALL, None), (stored, stored.model)):
            one = whole.load(bench)
            wanted = whole.run(one, bench)
            one.part.begin(whole)
            one.part.generate()
            for degree in ("tensor_parallel", "pipeline_parallel"):
                llm = replace(whole, **{degree: 2})
                engine.ranks.build(Part, Recipe(llm, bench.seed, folder))
                found = llm.run(engine, bench)
                assert found["output_digest"] == wanted["output_digest"]
                assert found["parameters_per_device"] < 0.7 * wanted["parameters"]
                engine.ranks.call("begin", llm)
                engine.ranks.call("generate")
                torch.testing.assert_close(engine.ranks.gather("logits")[1], one.part.logits(), atol=1e-4, rtol=1e-4)
    finally:
        engine.close()


@dataclass(frozen=True)
class Lazy(Device):
    """Its work is done only when it is synchronised."""

    pass_s: float
    queued: list = field(default_factory=list)
    done: list = field(default_factory=list)
    kind = "lazy"

    def synchronise(self):
        if self.queued:
            time.sleep(self.pass_s * len(self.queued))
            done_ns = now_ns()
            self.done.extend((launched_ns, done_ns) for launched_ns in self.queued)
            self.queued.clear()


def on_lazy(bench, llm, pass_s, host_s=0):
    """The model answers at once from memory, so that a busy machine cannot change who waits for whom."""
    device = Lazy("cpu", pass_s)
    bench = replace(bench, device=device)
    engine = llm.load(bench)
    answer = engine.part.model(input_ids=torch.zeros(2, 1, dtype=int))
    answer.cache.crop = lambda _: None

    def launch(**_):
        device.queued.append(now_ns())
        time.sleep(host_s)
        return answer

    engine.part.model.forward = launch
    return llm.run(engine, bench), device


def test_no_phase_closes_before_the_device_is_done(bench, marks):
    results, device = on_lazy(replace(bench, phase_s=0.1), replace(SMALL, idle="on"), pass_s=0.02)
    passes = {}
    for name, begin, end, work in marks():
        own = [done for launched, done in device.done if begin < launched < end]
        assert max(own, default=0) <= end
        passes[name] = (len(own) / work.get("iterations", 1), len(set(own)))
    assert not device.queued
    assert (passes["prefill"][0], passes["idle"][0], passes["decode"][0]) == (1, 0, 3)
    assert passes["decode"][1] <= marks()[-1][3]["iterations"], "decode waited for the device within a request"
    assert min(results[name] for name in ("first_token_s", "per_token_s", "per_token_p50_s")) >= 0.02
    assert results["host_bound"] is False


def test_a_host_that_cannot_keep_the_device_fed_is_flagged(bench):
    assert on_lazy(bench, replace(SMALL, output_tokens=6), pass_s=0, host_s=0.03)[0]["host_bound"] is True


def test_a_slow_loop_is_flagged_on_a_cpu(bench, monkeypatch):
    monkeypatch.setattr(Stage, "receive", lambda _, tokens: time.sleep(0.02) or tokens)
    assert SMALL.run(SMALL.load(bench), bench)["host_bound"] is True


@pytest.fixture
def _own_compiler_cache(monkeypatch):
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        monkeypatch.setenv(name, "")


@pytest.mark.usefixtures("_own_compiler_cache")
def test_compiling_is_a_phase_of_its_own_and_never_happens_in_a_measured_one(bench, marks, tmp_path):
    compiled_ns, plain = [], replace(SMALL, layers=1)

    def noting(graph, _):
        compiled_ns.append(now_ns())
        return graph

    torch._dynamo.register_backend(noting)
    llm = replace(plain, compile="on", compiler="noting")
    engine = llm.load(bench)
    results = llm.run(engine, replace(bench, phase_s=0.02))
    during = [name for at in compiled_ns for name, begin, end, _ in marks() if begin < at < end]
    assert during == ["warmup", "compile"]
    assert marks()[1][3] == {"compiles": 1, "cached_compiles": 0}
    assert (results["compile_cache"], results["engine"]) == ("cold", "transformers + noting")
    assert results["output_digest"] == plain.run(engine, bench)["output_digest"]
    with pytest.raises(RunFailed, match=r"'nonesuch' is no back end of torch\.compile here.*inductor"):
        replace(llm, compiler="nonesuch").run(engine, bench)
    torch._dynamo.register_backend(lambda *_: 1 / 0, name="broken")
    with pytest.raises(NotImplementedError, match="does not work here with broken"):
        llm_compile.start_compiler("broken", bench.device, tmp_path)


def test_a_misspelt_compiler_is_refused_and_every_real_one_is_not():
    for name, meant in (("inductr", "inductor"), ("Inductor", "inductor"), ("aot-eager", "aot_eager")):
        assert f"Did you mean {meant!r}?" in replace(SMALL, compiler=name).problem()
    for name in (*torch.compiler.list_backends(exclude_tags=()), "hpu_backend", "tensorrt"):
        assert replace(SMALL, compiler=name).problem() is None


@pytest.mark.usefixtures("_own_compiler_cache")
def test_inductors_cache_tells_cold_from_cached(tmp_path):
    def was_cached(folder, emptied=False):
        llm_compile.use_cache(tmp_path / folder, emptied)
        # A matrix product is a library call, so no C++ is built.
        llm_compile.compiled(lambda values: values @ values, "inductor", "default")(torch.ones(4, 4))
        return llm_compile.was_cached()

    with torch._inductor.config.patch({"cpp.vec_isa_ok": False}):
        assert [was_cached("a"), was_cached("a"), was_cached("b"), was_cached("a", True)] == [False, True, False, False]
