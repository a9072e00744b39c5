"""The columns that a reader is shown of each kind of table: those that name a row, then its values."""

_POINT = "system point phase scope basis"
_PER_UNIT = (
    "system setting batch_size phase unit scope basis status",
    "mean_throughput_per_s mean_energy_per_unit_j runs nodes ties_with",
)
_REQUEST = "model precision sequences prompt_tokens output_tokens"
_LLM = (
    f"system engine {_REQUEST} devices setting scope basis status",
    "first_token_s per_token_s tokens_per_s request_j runs doubt",
)
_WINNERS = (f"question {_REQUEST} system scope basis", "outcome value unit times_worse devices")
_CASE = "model batch_size prompt_tokens output_tokens phase communication system scope basis"
_TRAINING = "model system setting devices micro_batch global_batch status"
_COUPLING = ("system subsystem series scope basis", "r_at_zero peak_r peak_lag_s p_value verdict")
_SPLIT = (_POINT, "duration_s energy_j total_energy_j runs")
_TARIFF = "currency price_per_kwh pue co2e_g_per_kwh scope energy_basis basis"

SHOWN = {
    "above_idle": (f"{_POINT} subsystem", "idle_w dynamic_w idle_j dynamic_j dynamic_share"),
    "batch": _PER_UNIT,
    "boundaries": (f"{_POINT} boundary unit", "energy_per_unit_j runs"),
    "communication": (
        "system operation ranks message_bytes scope basis status",
        "latency_s bus_bytes_per_s j_per_byte verdict",
    ),
    "comparison": _PER_UNIT,
    "compile_time": ("benchmark system setting cache devices scope basis", "compile_s compile_j runs"),
    "cost": (f"platform benchmark {_TARIFF}", "runs without_energy metered_kwh cost co2e_kg note"),
    "cost_per_unit": (
        f"benchmark system setting batch_size phase unit {_TARIFF}",
        "cost_per_million co2e_per_million_kg",
    ),
    "coupling": _COUPLING,
    "coupling_by_lag": _COUPLING,
    "duty_cycle": ("system point busy_fraction baseline scope basis", "energy_per_token_j outcome break_even"),
    "energy_by_phase": ("system phase subsystem scope basis", "duration_s energy_j mean_w coverage"),
    "energy_by_subsystem": (f"{_POINT} subsystem", "duration_s energy_j mean_w runs"),
    "energy_per_iteration": _SPLIT,
    "energy_per_run": _SPLIT,
    "equal_flops": ("system reference sparse scope basis", "devices power_ratio area_ratio same_scope"),
    "fronts": (f"phase {_REQUEST} system engine devices setting scope basis", "latency_s energy_per_token_j on_front"),
    "llm_points": _LLM,
    "meter_pair": ("system meter reference basis", "ratio gain offset_w finding"),
    "meter_wave": ("system meter basis", "finding"),
    "operation_share": ("system time_basis", "operations operations_run shapes shapes_complete operations_lacking"),
    "overhead": (f"{_POINT} subsystem", "share outside_share runs"),
    "phase_power": (_POINT, "power_w rated_w share_of_rating runs"),
    "primitives": (
        "system operation precision shape scope basis status",
        "latency_s power_w energy_j energy_ratio energy_verdict",
    ),
    "projected_devices": ("system scope basis", "peak16_dense_flops onchip_bytes offchip_bytes tdp_w confidence"),
    "projected_duty": (
        "model batch_size prompt_tokens output_tokens system reference scope basis",
        "devices tokens_per_s busy_j_per_token break_even reason",
    ),
    "projected_fronts": (f"{_CASE} status", "devices latency_s energy_per_token_j on_front"),
    "projected_members": (_CASE, "least_latency_s least_energy_per_token_j outcome"),
    "projected_points": (f"{_LLM[0]} choice", _LLM[1]),
    "projected_winners": _WINNERS,
    "ranking": (
        "setting batch_size phase unit system other_system scope basis",
        "energy_per_unit_j other_energy_per_unit_j ratio verdict",
    ),
    "roofline": (
        "kind system phase point basis",
        "peak_flops_s bandwidth_bytes_s flops_per_byte flops_s share_of_roof",
    ),
    "run_time": ("system point time_basis", "mean_duration_s runs"),
    "serving": (
        "system setting load level scope basis status",
        "first_token_s per_token_s output_tokens_per_s energy_per_token_j failed_requests runs",
    ),
    "timeline": ("subsystem scope basis", "least_w peak_w"),
    "token_latency": (f"{_REQUEST} measure system devices reference basis", "per_token_s share"),
    "training_fewest_joules": (f"{_TRAINING} goal scope basis", "samples_per_s energy_j verdict"),
    "training_saturation": (f"{_TRAINING} time_basis", "samples_per_s max_samples_per_s micro_batch_at_90 verdict"),
    "training_scaling": (f"{_TRAINING} scaling scope basis", "samples_per_s speed_up efficiency energy_ratio"),
    "training_sweep": (f"{_TRAINING} time_basis", "samples_per_s share_of_best micro_batch_90"),
    "training_throughput": (f"{_TRAINING} scope basis", "samples_per_s median_samples_per_s energy_per_sample_j runs"),
    "training_time": (f"{_TRAINING} goal scope basis", "time_to_train_s energy_to_train_j outcome"),
    "winners": _WINNERS,
}
"""By the first part of a table's name. Any other kind shows all its columns."""

HEADINGS = {
    "co2e_g_per_kwh": "grid intensity",
    "co2e_kg": "CO2e",
    "co2e_per_million_kg": "CO2e per million",
    "mean_duration_s": "time",
    "mean_energy_per_unit_j": "energy per unit",
    "mean_throughput_per_s": "throughput",
    "mean_w": "mean power",
    "metered_kwh": "metered",
    "price_per_kwh": "price per kWh",
    "pue": "PUE",
    "scope": "boundary",
    "boundary": "counted to",
    "system": "platform",
    "other_system": "other platform",
    "j_per_byte": "energy above idle",
    "flops_s": "FLOP",
    "peak_flops_s": "peak FLOP",
    "peak16_dense_flops": "peak FLOP at 16 bits",
    "flops_per_byte": "FLOP",
    "tdp_w": "TDP",
}
UNITS = {
    "1": "",
    "byte": "B",
    "byte s-1": "B/s",
    "byte-1": "1/B",
    "g kW-1 h-1": "g/kWh",
    "J byte-1": "J/B",
    "kW h": "kWh",
    "s-1": "1/s",
}
UNCERTAINTIES = {
    "energy_j": "uncertainty_j",
    "mean_energy_per_unit_j": "energy_per_unit_j_uncertainty",
    "mean_throughput_per_s": "throughput_per_s_uncertainty",
    "value": "uncertainty",
}
"""Those that are not named after their value."""
