"""One run, phase by phase, as rank 0 leads it. Work counts are those of all ranks."""

from __future__ import annotations

import math
import time
from statistics import fmean
from typing import Any

from wattathlon.record.markers import phase
from wattathlon.workloads.backends.base import EAGER
from wattathlon.workloads.base import Bench, RunFailed
from wattathlon.workloads.training.checkpoint import repeated, write_checkpoint
from wattathlon.workloads.training.crew import LAST_ORDER, Crew
from wattathlon.workloads.training.curve import Curve
from wattathlon.workloads.training.replica import Replica

SHORT_PHASE_SHARE = 0.25
"""Beside a looped `train`, evaluation and the checkpoint repeat for this share of its time, to suit the meters."""


class Session:
    def __init__(self, replica: Replica, crew: Crew, bench: Bench) -> None:
        self._replica, self._crew, self._bench = replica, crew, bench
        self._training, self._batching = replica.training, replica.training.batching()
        self._train_s = 0.0
        self._short_s = 0.0 if self._training.has_target else SHORT_PHASE_SHARE * bench.phase_s

    def run(self) -> dict[str, Any]:
        replica, crew = self._replica, self._crew
        with phase("load"):
            crew.gather(replica, "prepare")
        self._warm_up()
        before_s = crew.gather(replica, "waited_s")
        outcome = self._train_to_target() if self._training.has_target else self._train_looped()
        waited_s = max(after - before for before, after in zip(before_s, crew.gather(replica, "waited_s")))
        losses = self._losses()
        if self._training.checkpoint == "on":
            outcome["checkpoint_bytes"] = write_checkpoint(replica, self._bench.cache, self._short_s)
        crew.gather(replica, LAST_ORDER)
        return {
            "first_loss": _finite(losses[0][1]),
            "last_loss": losses[-1][1],
            "losses": [[updates, loss] for updates, loss in losses if math.isfinite(loss)],
            "updates": replica.updates,
            "micro_batch": self._batching.micro_batch,
            "global_batch": self._batching.global_batch,
            "devices": self._batching.devices,
            "parameters": sum(weights.numel() for weights in replica.loaded.model.parameters()),
            **({"dataset_samples": replica.dataset_samples} if replica.dataset_samples else {}),
            "data_wait_share": waited_s / self._train_s,
            **outcome,
        }

    def _warm_up(self) -> None:
        replica, crew, has_target = self._replica, self._crew, self._training.has_target
        method = "rehearse" if has_target else "step"
        if self._training.compile == "on" or self._bench.device.backend.execution != EAGER:
            with phase("compile"):
                # The second step has an optimiser's state to read, and so another graph.
                crew.call(replica, method, 2)
                crew.gather(replica, "compile_evaluation")
        bench, step = crew.looping(replica, method, self._bench)
        bench.warm_up(step)
        if has_target:
            with phase("load"):
                crew.gather(replica, "restart")

    def _train_looped(self) -> dict[str, Any]:
        bench, step = self._crew.looping(self._replica, "step", self._bench)
        work, updates_in_step = self._work(1), self._batching.device_iterations
        start, updates = time.perf_counter(), self._replica.updates
        if updates_in_step == 1:
            bench.repeat("train", step, **work)
        else:
            # The bench counts one iteration for each step. The other updates are added around it.
            with phase("train", **self._work(0)) as around:
                bench.repeat("train", step, **work)
                around.add(iterations=(self._replica.updates - updates) // updates_in_step * (updates_in_step - 1))
        self._train_s = time.perf_counter() - start
        return self._evaluate()

    def _train_to_target(self) -> dict[str, Any]:
        training, replica, updates_in_step = self._training, self._replica, self._batching.device_iterations
        in_epochs = math.ceil(training.epochs * replica.dataset_samples / self._batching.global_batch)
        caps = {"max_updates": training.max_updates or math.inf, "epochs": in_epochs or math.inf}
        stretch = math.ceil(training.eval_every_samples / self._batching.combined_batch)
        evaluations, deadline = Curve(), time.perf_counter() + training.max_s
        while True:
            steps = max(1, math.ceil(min(stretch, (min(caps.values()) - replica.updates) / updates_in_step)))
            start = time.perf_counter()
            with phase("train", iterations=steps * updates_in_step, **self._work(steps)):
                self._crew.call(replica, "step", steps)
            self._train_s += time.perf_counter() - start
            scores = self._evaluate()
            evaluations.add(replica.updates, scores)
            if scores["eval_loss"] is None:
                self._losses()  # Only a loss that is lost in training too is past saving.
            ends = ["target"] * self._is_reached(scores)
            ends += [name for name, most in caps.items() if replica.updates >= most]
            ends += ["max_s"] * (time.perf_counter() >= deadline)
            if ends:
                curve = [[updates, *scored.values()] for updates, scored in evaluations.points()]
                return {**scores, "reached": ends[0] == "target", "stopped_by": ends[0], "evaluations": curve}

    def _is_reached(self, scores: dict[str, Any]) -> bool:
        most_loss, least_accuracy = self._training.target_loss or math.inf, self._training.target_accuracy
        loss, accuracy = scores["eval_loss"], scores.get("accuracy") or 0.0
        return loss is not None and bool(loss <= most_loss and accuracy >= least_accuracy)

    def _evaluate(self) -> dict[str, Any]:
        with phase("evaluate") as marked:
            for _ in repeated(self._short_s):
                loss, quality = self._crew.call(self._replica, "evaluate")
                marked.add(**self._work(self._replica.eval_batches))
        return {"eval_loss": _finite(loss), "accuracy" if self._training.has_accuracy else "psnr_db": _finite(quality)}

    def _losses(self) -> list[tuple[int, float]]:
        by_rank = self._crew.gather(self._replica, "losses")
        losses = [(points[0][0], fmean(loss for _, loss in points)) for points in zip(*by_rank)]
        if not math.isfinite(losses[-1][1]):
            raise RunFailed(f"the loss is not finite in {self._training.precision}. Lower learning_rate")
        return losses

    def _work(self, steps: int) -> dict[str, Any]:
        samples = steps * self._batching.combined_batch
        tokens = {"tokens": samples * self._training.sequence_tokens} if self._training.reads_text else {}
        return {"samples": samples, **tokens}


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
