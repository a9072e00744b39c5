"""The report: one page that holds its own pictures and needs no network."""

import base64
import json
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

import wattathlon
from wattathlon.analysis.results import show
from wattathlon.analysis.table import Table
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.tree import scope
from wattathlon.files import replacing
from wattathlon.record.format import COMPLETE
from wattathlon.report.verdicts import summed_up
from wattathlon.study.plan import Plan

POINT = ["system", "setting", "batch_size", "phase", "unit", "scope", "basis"]


def write_report(plan: Plan, tables: list[Table], figures: Path, path: Path) -> None:
    listings = {table.name: table for table in tables if table.figure is None}
    rows = listings["runs"].frame
    runs = rows[rows.counted.astype(bool)]
    warnings = listings["warnings"].frame
    warnings = warnings[warnings.counted.astype(bool) | (warnings.status == SETUP)]
    sections: dict[str, list[dict[str, Any]]] = {}
    for table in tables:
        if table.figure:
            picture = base64.b64encode((figures / f"{table.name}.png").read_bytes()).decode()
            points = _points(table.frame) if table.figure in ("batch", "comparison") else []
            sections.setdefault(str(table.benchmark), []).append({"table": table, "png": picture, "points": points})
    planned = list(dict.fromkeys(job.benchmark for job in plan.jobs))
    asked = {run.id for job in plan.jobs if job.platform not in plan.unlisted for run in job.runs}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wattathlon.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    environment.filters["rough"] = _rough
    page = environment.get_template("report.html.jinja").render(
        study=plan.study,
        version=wattathlon.__version__,
        statuses=runs.status.value_counts().to_dict(),
        pending=len(asked - {*runs.run_id, *rows.recording.str.removeprefix("log-")}),
        platforms=_platforms(plan, runs, listings["environments"].frame),
        sections={name: sections[name] for name in dict.fromkeys([*planned, *sections]) if name in sections},
        problems=[{**run, "parameters": _parameters(run)} for run in runs[runs.status != COMPLETE].to_dict("records")],
        warnings=warnings.groupby(["platform", "warning"], sort=False)
        .benchmark.unique()
        .reset_index()
        .to_dict("records"),
        listings=listings.values(),
        verdicts=summed_up(listings["verdicts"].frame, listings["findings"].frame),
        disagreements=[table for table in tables if table.figure == "meter_pair"],
        not_made=_not_made(listings["recipes"].frame),
        credits=plan.credits(),
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8")


def _figure(value: float) -> str:
    if pd.isna(value):
        return "no data"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.4g}"


def _rough(value: float) -> str:
    """An interval deserves two digits."""
    return f"{float(f'{value:.2g}'):,.10g}"


def _points(frame: pd.DataFrame) -> list[Any]:
    means = frame.groupby([*POINT, "status"], dropna=False, sort=False).agg(
        throughput=("mean_throughput_per_s", "first"),
        energy=("mean_energy_per_unit_j", "first"),
        uncertainty=("energy_per_unit_j_uncertainty", "first"),
        ties_with=("ties_with", "first"),
        runs=("run", "size"),
        nodes=("nodes", "first"),
    )
    points = means.reset_index()
    return points.assign(batch_size=[show(n) if pd.notna(n) else "" for n in points.batch_size]).to_dict("records")


def _not_made(recipes: pd.DataFrame) -> list[Any]:
    lacking = recipes[~recipes.made.astype(bool)]
    grouped = lacking.groupby(["recipe", "question", "reason"]).agg(
        platforms=("platform", "unique"), benchmarks=("benchmark", "unique")
    )
    return grouped.reset_index().to_dict("records")


def _parameters(run: dict[Any, Any]) -> str:
    given = {name: value for name, value in run.items() if name.startswith("param_") and pd.notna(value)}
    return ", ".join(f"{name.removeprefix('param_')}={show(value)}" for name, value in given.items() if value != "")


def _environments(own: pd.DataFrame) -> list[dict[Any, Any]]:
    facts = [", ".join(f"{key}: {value}" for key, value in json.loads(text).items()) for text in own.environment]
    return own.assign(facts=facts).to_dict("records")


def _platforms(plan: Plan, runs: pd.DataFrame, environments: pd.DataFrame) -> list[dict[str, Any]]:
    described = []
    for name, own in runs.sort_values("start").groupby("platform"):
        platform = plan.known_platforms.get(str(name))
        described.append(
            {
                "name": name,
                "description": platform.description if platform else "",
                "scopes": dict.fromkeys(scope(*pair) for pair in zip(own.boundary, own.covers, strict=True)),
                "bases": sorted(own.basis.unique()),
                "runs": len(own),
                "summaries": (own.workload == "summary").all(),
                "environments": _environments(environments[environments.platform == name]),
            }
        )
    return described
