"""From a plan to the plain order that a host carries out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from wattathlon.host.order import Order
from wattathlon.record.format import Run
from wattathlon.study.meters import entries_of, wanted_for
from wattathlon.study.plan import Job, Plan
from wattathlon.study.spec import Platform


def bare_order(platform: Platform, path: Path | None) -> Order:
    """Return an order with no runs."""
    return Order(
        platform=str(platform.name),
        benchmark="",
        runs=[],
        device=platform.device,
        threads=platform.threads,
        measure={},
        wanted=wanted_for(platform),
        entries=entries_of(platform.meters),
        telemetry=list(platform.telemetry),
        header={"platform_file": platform.to_store()},
        study_path="",
        platform_path=str(path or ""),
        most_nodes=platform.most_nodes,
        support_nodes=platform.support_count,
        lead_address=platform.lead_address,
    )


def order_of(plan: Plan, job: Job, runs: list[Run]) -> Order:
    platform, measure = plan.platforms[job.platform], plan.study.measure.model_dump()
    order = bare_order(platform, plan.platform_paths[job.platform])
    header: dict[str, Any] = {"device": job.device, **order.header, "measure": measure}
    phases = plan.study.benchmarks[job.benchmark].model_dump(exclude_defaults=True).get("phases")
    return replace(
        order,
        benchmark=job.benchmark,
        runs=runs,
        device=job.device,
        measure=measure,
        wanted=wanted_for(platform, job.device),
        header=header | ({"phases": phases} if phases else {}),
        study_path=str(plan.path),
    )
