# What the columns of the tables mean. A number is `name: [unit in UDUNITS, meaning]`, and a text `name: meaning`.
# A table's own entries, under the first part of its name, come before the common ones.
# Columns that are built from another's name, such as `energy_j_uncertainty`, follow from the rules in
# analysis/glossary.py.

columns:
  accelerator: id of the device in the device facts
  basis: "origin of the energy and power: measured, declared, modelled, projected, simulated or missing"
  batch_size: ["1", sequences or samples in one batch of one replica]
  benchmark: named workload with its grid
  boundary: "what the total covers: accelerator, node or system"
  counted: ["1", "1 if this is the attempt that stands for its run, else 0"]
  coverage: ["1", "share of the time that has readings; below 1, a recorded energy is that of the covered time only"]
  devices: ["1", devices that the work ran on]
  doubt: why its values cannot be taken at face value
  duration_s: [s, "time in the phase, less the phases nested in it"]
  energy_j: [J, energy]
  energy_per_token_j: [J, "energy of one output token, idle power included"]
  energy_per_unit_j: [J, "energy of one unit of work, idle power included"]
  engine: the software that ran the model
  global_batch: ["1", "samples in one weight update, over all replicas"]
  idle_w: [W, power at rest]
  launches: ["1", recordings that the runs came from]
  mean_w: [W, energy over time]
  meter: name of the meter
  micro_batch: ["1", samples in one pass on one replica]
  micro_batches: ["1", parts that a batch is cut into for the pipeline]
  model: name of the model
  nodes: ["1", different hosts or sets of hosts that the runs were metered on]
  note: what to know about this row
  operation: the operation that was run
  output_tokens: ["1", tokens generated for each sequence]
  phase: name of the phase, or of a span of phases such as the whole run
  pipeline_parallel: ["1", stages that the layers are divided into]
  platform: system under test
  point: label of the point of the grid
  power_w: [W, mean power]
  precision: number format of the work
  prompt_tokens: ["1", input tokens of each sequence]
  reason: why it is not complete
  recording: id of the recording
  repeat: ["1", "number of the repeat, from 0"]
  replicas: ["1", data-parallel copies of the model]
  run: one attempt, or a recording's setup; its row in study.nc and in runs.csv
  run_basis: weakest basis of the runs' energies
  runs: ["1", complete runs behind the values]
  scope: the boundary, with the subsystems that it is limited to
  sequences: ["1", sequences in one batch over all replicas]
  setting: the parameters that tell this point from the others
  spread_between_launches: [J, standard deviation that launching again adds to the row's main energy]
  spread_between_nodes: [J, standard deviation that another node adds to the row's main energy]
  spread_between_repeats: [J, standard deviation of the row's main energy between repeats in one launch]
  status: "how it ended: complete, failed, out_of_memory, unsupported or incomplete; setup is what runs share"
  subsystem: what the meters power; empty for the total
  system: the platform, numbered where it was measured in several environments
  tensor_parallel: ["1", devices that each layer is divided over]
  time_basis: origin of the times
  total_energy_j: [J, energy of all parts together]
  uncertainty_j: [J, half-width of the 95% interval of energy_j]
  unit: "the unit of work: sample or token"
  workload: kind of work

shared:
  - &projected
    accounting: "busy: a device that waits draws its idle power; all_on: it draws that of the phase"
    at_full_power: phases in which it is taken to draw its TDP, for want of a known fraction
    calibrated: ["1", "1 if the projection is fitted to measured runs, 0 if it is a bound from the datasheet"]
    conversion: the declared factor from the device's own power scope to the system's
    fitted_to: the range of the measured runs that it was fitted to
    lacks: the facts that are unknown for this device
    loose_bound: ["1", "1 for an unfitted device whose weights lie in SRAM, where the bound is very loose"]
    peaks: "which peaks were used: dense, or as_published"
    power_scope: what the TDP covers
    scope: what the power covers, and so what it may be ranked with
    system: name of the device
  - &request
    first_token_s: [s, time to the first token]
    per_token_s: [s, time of one decode step]
    request_s: [s, time from a request to its last token]
  - &llm
    <<: *request
    metered_runs: ["1", runs that have an energy]
    per_token_j: [J, energy of one decode step of the whole batch]
    prefill_j: [J, energy of the prefill of one batch]
    request_j: [J, energy of one batch of requests]
    served_output_tokens: ["1", mean output length as the server counted it]
    served_prompt_tokens: ["1", mean input length as the server counted it]
    shape: the sizes that tell models of one name apart
    status: "how it ended, or doubtful if its values cannot be true"
    tokens_per_s: [s-1, input and output tokens a second]
  - &front
    energy_per_token_j: [J, "energy of a token: input in prefill, output in decode, and both for a request"]
    latency_s: [s, "time to the first token in prefill, per token in decode, and to the last token for a request"]
    on_front: ["1", "1 if no comparable point beats it on both latency and energy"]
  - &case
    communication: whether communication is hidden behind compute, or exposed
    least_devices: ["1", fewest devices whose memory holds the model and the request]
  - &break_even
    break_even: ["1", share of the time busy at which a token costs what it does on the always busy reference]
  - &fit
    left_out: what was left out of the fit in turn, to test it
    shape: the sizes that tell models of one name apart
  - &pair
    finding: the comparison in words
    gain: ["1", "slope of the meter against the reference"]
    offset_w: [W, "what the meter reads where the reference reads zero"]
    ratio: ["1", "the meter's energy over the reference's"]
    reference: the meter that it is compared with
  - &tariff
    basis: "declared, since the tariff, the PUE and the grid intensity are the study's own constants"
    co2e_g_per_kwh: [g kW-1 h-1, the declared intensity of the grid]
    currency: the currency of the tariff
    energy_basis: origin of the energy that was priced
    note: what the boundary leaves out, or the PUE counts twice
    price_per_kwh: ["", "the declared price of a kilowatt-hour, in the row's currency"]
    pue: ["1", "the declared power usage effectiveness; missing where none is declared, and then none is applied"]
  - &training
    accumulation: ["1", passes whose gradients make one weight update]
    curve: what is held fixed along the curve that the row lies on
    device_iterations: ["1", weight updates in one call to the device]
    devices_per_replica: ["1", devices that one replica is divided over]
    doubtful_runs: ["1", complete runs whose verdict is not sound; they count all the same]
    drawn: ["1", "1 if the figure has room for this row"]
    energy_per_sample_j: [J, "energy of training one sample, idle power included"]
    metered: the outermost meters, counted by subsystem
    metered_runs: ["1", runs behind the energy]
    nodes: ["1", nodes that one run trained on]
    samples_per_s: [s-1, mean samples a second in training]
    swept: what changes along the curve
    system_number: ["1", "place of the system among this model's, which gives it its colour"]

tables:
  above_idle:
    dynamic_j: [J, energy above idle; it may be negative]
    dynamic_share: ["1", share of the energy that is above idle]
    dynamic_w: [W, mean power above idle]
    idle_basis: origin of the idle power
    idle_from: where the idle power was taken from
    idle_j: [J, energy that would have been drawn at rest]
  batch: &per_unit
    count: ["1", units of work done in the phase]
    energy_per_unit_j_uncertainty: [J, half-width of the 95% interval of mean_energy_per_unit_j]
    mean_energy_per_unit_j: [J, mean of energy_per_unit_j over the point's repeats]
    mean_throughput_per_s: [s-1, mean of throughput_per_s over the point's repeats]
    throughput_per_s: [s-1, units of work a second]
    throughput_per_s_uncertainty: [s-1, half-width of the 95% interval of mean_throughput_per_s]
    ties_with: systems whose energy cannot be told from this one's
  attempts:
    start: "when it began, in UTC"
    why: why it does not count, or counts although it is not complete
  boundaries:
    boundary: "what the energy covers: accelerator, node, or whole for all that is metered"
  calibration:
    <<: *fit
    bound: ["", "the projection from the datasheet alone, in the unit that quantity ends in"]
    calibrated: ["", "the projection of a fit that left this point out, in the unit that quantity ends in"]
    measured: ["", "the measured value, in the unit that quantity ends in"]
    quantity: the column of llm_points that is compared
  calibration_fits:
    <<: *fit
    applied: ["1", "1 if this fit replaces the device's bound"]
    bytes_s: [byte s-1, fitted memory bandwidth]
    compute_efficiency: ["1", fitted FLOP/s over the peak]
    decode_fraction: ["1", fitted power in decode over the TDP]
    decode_w: [W, fitted power of a device in decode]
    energy_bound_error: ["1", median relative error of the bound's energies]
    energy_bound_ratio: ["1", median of the bound's energy over the measured one]
    energy_calibrated_error: ["1", median relative error of the fit's energies on points that it left out]
    energy_calibrated_ratio: ["1", median of the fit's energy over the measured one]
    energy_values: ["1", measured energies that were compared]
    faster_than_bound: ["1", measured times that are shorter than the bound]
    flops_s: [s-1, fitted FLOP/s]
    hop_latency_s: [s, fitted latency of one hop between devices]
    layer_overhead_s: [s, fitted fixed time of one layer]
    memory_efficiency: ["1", fitted bandwidth over the peak]
    not_applied: why it does not replace the bound
    not_fitted: why there is no fit
    points: ["1", measured points that were used]
    prefill_fraction: ["1", fitted power in prefill over the TDP]
    prefill_w: [W, fitted power of a device in prefill]
    step_overhead_s: [s, fitted fixed time of one step]
    time_bound_error: ["1", median relative error of the bound's times]
    time_bound_ratio: ["1", median of the bound's time over the measured one]
    time_calibrated_error: ["1", median relative error of the fit's times on points that it left out]
    time_calibrated_ratio: ["1", median of the fit's time over the measured one]
    time_values: ["1", measured times that were compared]
    unused: how many points were outside the model, and why
  communication:
    algorithm_bytes_per_s: [byte s-1, a message's size over its time]
    backend: the communication library
    bus_bytes_per_s: [byte s-1, bytes on one rank's link over the time]
    fit_j_per_byte: [J byte-1, slope of message_j against moved_bytes]
    fit_message_j: [J, "fixed energy of a message, from the same line"]
    fit_verdict: whether the slope can be told from zero
    j_per_byte: [J byte-1, energy above idle for each byte moved]
    latency_s: [s, time of one message]
    message_bytes: [byte, size of a message]
    message_j: [J, energy above idle of one message]
    moved_bytes: [byte, bytes that all ranks move for one message]
    ranks: ["1", processes that took part]
    total_j_per_byte: [J byte-1, "energy for each byte moved, idle power included"]
    transfer_w: [W, mean power during the transfer]
    verdict: whether j_per_byte can be told from zero
  comparison: *per_unit
  compile_time:
    cache: "whether the compiler's cache served it: cold, cached, partly cached or not stated"
    compile_j: [J, mean energy of one compile]
    compile_s: [s, mean time of one compile]
    fit_base_s: [s, intercept of compile_s against devices]
    fit_s_per_device: [s, slope of compile_s against devices]
    least_s: [s, shortest compile]
    most_s: [s, longest compile]
  cost:
    <<: *tariff
    co2e_kg: [kg, emissions of facility_kwh]
    cost: ["", "price of facility_kwh, in the row's currency"]
    facility_kwh: [kW h, metered_kwh times the PUE]
    metered_kwh: [kW h, "energy of the runs that count and of their setup, without their waits"]
    runs: ["1", "runs whose energy is in the sum, complete or not"]
    without_energy: ["1", "runs and setups that have too few readings, and so are not in the sum"]
  cost_per_unit:
    <<: *tariff
    co2e_per_million_kg: [kg, emissions of a million units of work]
    cost_per_million: ["", "price of the energy of a million units of work, in the row's currency"]
  coupling: &coupling
    lag_s: [s, how much later than the accelerator the subsystem is read]
    p_value: ["1", "chance of so strong a peak at any searched lag, from circular shifts"]
    peak_at_edge: ["1", "1 if the peak lies at an end of the searched lags"]
    peak_lag_s: [s, lag of the peak; positive where the subsystem follows the accelerator]
    peak_r: ["1", correlation at the peak]
    period_s: [s, step that both were resampled to]
    r: ["1", correlation with the accelerator's power at this lag]
    r_at_zero: ["1", correlation with the accelerator's power at no lag]
    remainder: ["1", "1 if one series is what is left of a meter around the other"]
    samples: ["1", steps that were correlated]
    searched_s: [s, longest lag that was searched either way]
    series: "what was correlated: levels, their differences, or the levels within training"
    verdict: whether coupling is shown, or why it cannot be judged
  coupling_by_lag: *coupling
  duty_cycle:
    <<: *break_even
    baseline: the system that is the reference
    busy_fraction: ["1", share of the time spent generating]
    energy_per_token_j: [J, "energy of one output token, with its part of the idle time's"]
    outcome: whether it ties with the baseline, breaks even, or never does
    work: the model, lengths and batch that are compared
  energy_by_phase:
    duration_s: [s, "time in the phase, summed over the runs and their setup"]
    energy_j: [J, "energy, summed over the runs and their setup"]
    total_energy_j: [J, energy of all subsystems in this phase]
  energy_by_subsystem:
    duration_s: [s, mean time of the phase in one run or iteration]
    energy_j: [J, mean energy of the phase in one run or iteration]
  energy_per_iteration: &split
    duration_s: [s, mean time of the phase in one iteration or run]
    energy_j: [J, mean energy of the phase in one iteration or run]
    repeats: ["1", "complete repeats, with or without an energy"]
    total_energy_j: [J, energy of all these phases together]
  energy_per_run: *split
  energy_to_train:
    energy_to_train_j: [J, energy of nodes and switches by MLPerf's rule]
    nodes_j: [J, the nodes' part]
    runs: ["1", "runs, converged or not"]
    runs_kept: ["1", runs left once the fastest and the slowest are dropped]
    scaling_factor: ["1", MLPerf's factor on the mean of the kept runs]
    switches_j: [J, "the switches' part, from their declared power"]
    time_to_train_s: [s, "mean time of the kept runs, times scaling_factor"]
  environments:
    attempts: ["1", finished attempts in this environment]
    benchmarks: the benchmarks that ran in it
    changed: what differs from that environment
    changed_from: ["1", number of the most similar environment before it]
    counted: ["1", those of its attempts that count]
    environment_number: ["1", "number of the platform's environment, from the oldest"]
    first_day: "day of its first attempt, in UTC"
    last_day: "day of its last attempt, in UTC"
    recordings: ids of its recordings
  equal_flops:
    <<: *projected
    area_efficiency: ["1", "peak for each unit of die area, over the reference's"]
    area_ratio: ["1", "die area of that many devices, over the reference's"]
    bandwidth_per_capacity_ratio: ["1", "memory bandwidth for each byte of memory, over the reference's"]
    devices: ["1", devices that match the 16-bit peak of one reference]
    peak_unverified: ["1", "1 if no source confirms its peak"]
    power_ratio: ["1", "TDP of that many devices, over the reference's"]
    reference: id of the device that it is set against
    same_scope: ["1", "1 if both TDPs cover the same things"]
    sparse: ["1", "1 if its sparse peak is used"]
  figures_left_out:
    table: name of a table whose figure is not drawn
    title: what the figure would show
  findings:
    check: name of the check
    remedy: what to do about it
    serious: ["1", "1 if it puts the run's numbers in doubt"]
    text: what the check found
  fronts:
    <<: *front
    on_front_over_batches: ["1", "1 if it is on the front over all batch sizes"]
    within_error_of_front: ["1", "1 if no point beats it on both axes by more than the intervals"]
  llm_points: *llm
  meter_pair:
    <<: *pair
    meter_w: [W, the meter's mean over one stretch of time]
    reference_w: [W, the reference's mean over the same stretch]
  meter_pairs:
    <<: *pair
    common_s: [s, time that both meters cover]
    differs: ["1", "1 if they disagree"]
    lag_s: [s, delay of the meter behind the reference]
    least_phase_ratio: ["1", lowest ratio in any phase]
    most_phase_ratio: ["1", highest ratio in any phase]
  meter_timing:
    explained: ["1", share of the readings' variance that the wave explains]
    lag_s: [s, age of the window's end when a value first shows]
    poll_s: [s, time between reads]
    quantity: "what it reads: power or energy"
    refresh_s: [s, time between new values]
    window_s: [s, time that a reading is a mean over]
  meter_wave:
    end_s: [s, "end of a stretch of high load, from the recording's start"]
    finding: the meter's timing in words
    fitted_w: [W, the delayed mean of the wave that fits the readings best]
    kind: high for a stretch of high load, or reading
    power_w: [W, the reading]
    time_s: [s, "time of the reading, or start of the stretch, from the recording's start"]
  meters:
    energy_j: [J, "energy that this meter read, its children's included"]
    role: "root (adds to the total), child (inside another) or check (not counted)"
  operation_share:
    operation_share: ["1", operations_run over operations]
    operations: ["1", operations that were attempted]
    operations_lacking: operations of which no shape ran
    operations_run: ["1", operations of which a shape ran and gave the right result]
    shape_share: ["1", shapes_complete over shapes]
    shapes: ["1", shapes that were attempted]
    shapes_complete: ["1", shapes that ran and gave the right result]
    shapes_failed: ["1", shapes that failed]
    shapes_out_of_memory: ["1", shapes that ran out of memory]
    shapes_unsupported: ["1", shapes that the platform does not support]
  overhead:
    is_accelerator: ["1", "1 if this subsystem counts as the accelerator"]
    lacking: ["1", "1 if this subsystem has too few readings"]
    outside_share: ["1", share of the energy outside the accelerator]
    overhead: ["1", energy outside the accelerator over the accelerator's]
    share: ["1", this subsystem's share of the energy]
    spread_between_launches: ["1", standard deviation that launching again adds to outside_share]
    spread_between_nodes: ["1", standard deviation that another node adds to outside_share]
    spread_between_repeats: ["1", standard deviation of outside_share between repeats in one launch]
  overlays:
    duration_s: [s, time in the overlay]
    energy_j: [J, "all energy drawn meanwhile, which other phases count already"]
    stream: the process and thread that marked it
  phase_power:
    rated_w: [W, rated power of the metered devices]
    share_of_rating: ["1", power_w over rated_w]
    spread_between_launches: [W, standard deviation that launching again adds to power_w]
    spread_between_nodes: [W, standard deviation that another node adds to power_w]
    spread_between_repeats: [W, standard deviation of power_w between repeats in one launch]
  phases:
    bytes: [byte, bytes moved in the phase]
    flops: ["1", floating-point operations done in the phase]
    instances: ["1", times that the phase was entered]
    iterations: ["1", iterations done in the phase]
    samples: ["1", samples done in the phase]
    tokens: ["1", tokens done in the phase]
  primitives:
    bytes: [byte, least bytes that one call must move]
    bytes_per_s: [byte s-1, bytes over latency_s]
    energy_j: [J, energy of one call]
    energy_ratio: ["1", energy_j over the reference's]
    energy_verdict: whether its energy is lower or higher than the reference's, or a tie
    exceeds_cache: ["1", "1 if its buffers are larger than the cache"]
    flops: ["1", least floating-point operations of one call]
    flops_per_s: [s-1, flops over latency_s]
    latency_ratio: ["1", latency_s over the reference's]
    latency_s: [s, time of one call]
    latency_verdict: whether its latency is lower or higher than the reference's, or a tie
    power_ratio: ["1", power_w over the reference's]
    power_verdict: whether its power is lower or higher than the reference's, or a tie
    reference: the system that ratios are taken to
    reference_status: how the reference's run of this point ended
    shape: the sizes of the operands
  projected_devices:
    <<: *projected
    compute_efficiency: ["1", share of the peak that is taken as reached]
    confidence: how well its peak, memory and power are confirmed
    decode_fraction: ["1", power in decode over the TDP]
    die_area_mm2: [mm2, area of silicon]
    fractions_source: source of the power fractions
    idle_fraction: ["1", power at rest over the TDP]
    link: the link between devices
    link_bw_bytes_s: [byte s-1, bandwidth of all links in one direction]
    link_j_per_byte: [J byte-1, "energy of a byte sent, on top of the devices' power"]
    memory_efficiency: ["1", share of the memory bandwidth that is taken as reached]
    name: name of the device
    notes: what to know about its facts
    offchip_bw_bytes_s: [byte s-1, bandwidth of the memory beside the chip]
    offchip_bytes: [byte, memory beside the chip]
    onchip_bw_bytes_s: [byte s-1, bandwidth of the memory on the chip]
    onchip_bytes: [byte, memory on the chip]
    peak16_dense_flops: [s-1, FLOP/s at 16 bits with no sparsity]
    peak16_sparse_flops: [s-1, FLOP/s at 16 bits with sparsity]
    prefill_fraction: ["1", power in prefill over the TDP]
    process: the process that it is made in
    source: where its facts came from
    sparse: ["1", "1 if its sparse peak is used"]
    tdp_w: [W, rated power]
    unverified_fields: facts that no source confirms
    usable_memory: ["1", share of the working memory that is free for weights and the KV cache]
    vendor: its maker
    working_memory: "the memory that holds the weights: offchip or onchip"
  projected_duty:
    <<: [*projected, *break_even]
    active_w: [W, power of all its devices in decode]
    busy_j_per_token: [J, energy of an output token when always busy]
    reason: why there is no break-even
    reference: id of the device that it is set against
    reference_j_per_token: [J, the reference's busy_j_per_token]
    tokens_per_s: [s-1, output tokens a second in decode]
  projected_fronts:
    <<: [*projected, *front, *case]
    status: complete, out_of_memory, or unknown where a fact is lacking
  projected_members:
    <<: [*projected, *case]
    least_energy_per_token_j: [J, least energy of a token in any layout]
    least_latency_s: [s, least latency in any layout]
    outcome: whether one of its layouts is on the front, or why it cannot be ranked
    status: complete, out_of_memory, or unknown where a fact is lacking
  projected_points:
    <<: [*projected, *llm]
    choice: the questions that this layout answers best
    status: complete, out_of_memory, or unknown where a fact is lacking
  winners: &winners
    outcome: winner, tie, beaten or uncontested, or how its runs stopped
    question: fastest system, fastest per device, or cheapest
    rivals: ["1", other systems in this contest]
    times_worse: ["1", factor between its value and the best]
    uncertainty: ["", half-width of the 95% interval of value]
    unit: the unit of value
    value: ["", "its throughput or its energy per token, in the row's unit"]
  projected_winners:
    <<: [*projected, *winners]
  ranking:
    difference_j: [J, the other system's energy_per_unit_j less this one's]
    ratio: ["1", the other system's energy_per_unit_j over this one's]
    verdict: lower, or tie where the difference lies within its interval
  recipes:
    figure: name of its figure
    made: ["1", "1 if the data allowed it"]
    question: what the recipe asks
    reason: why it was not made, or what it lacks
    recipe: id of the recipe
    table: name of the table that answers
  roofline:
    <<: *projected
    bandwidth_bytes_s: [byte s-1, the roof's memory bandwidth]
    basis: projected for a roof; for a point, the origin of its time
    bytes_s: [byte s-1, bytes a second on one device]
    flops_per_byte: [byte-1, the point's arithmetic intensity]
    flops_s: [s-1, FLOP/s on one device]
    kind: roof or point
    peak_flops_s: [s-1, the roof's FLOP/s at 16 bits]
    ridge_flops_per_byte: [byte-1, intensity at which the roof turns flat]
    share_of_roof: ["1", flops_s over the roof at this intensity]
    system: the device of a roof, or the platform of a point
  run_time:
    duration_s: [s, time in all the run's phases]
    mean_duration_s: [s, mean of duration_s over the point's complete runs]
  runs:
    duration_s: [s, time in all its phases]
    energy_j: [J, energy of all its phases]
    least_coverage: ["1", lowest coverage of any phase]
    start: "when it began, in UTC"
  serving:
    cached_tokens: ["1", mean prompt tokens that the server took from its cache]
    cut_short: ["1", requests whose stream had no end]
    error_event: ["1", requests that ended in an error event]
    failed_requests: ["1", requests that had a fault]
    failed_runs: ["1", runs that did not complete]
    first_token_s: [s, median time to the first token]
    held_s: [s, time that sending was held back after a 429]
    http_error: ["1", requests that were refused with a status other than 429]
    in_flight: ["1", mean number of requests under way]
    input_tokens_per_s: [s-1, input tokens a second]
    level: ["", "requests under way for the load concurrency, or arrivals a second for rate"]
    load: "how the load was set: concurrency or rate"
    malformed: ["1", replies that were no stream of JSON events]
    no_connection: ["1", requests that could not connect]
    no_text: ["1", replies with no text to time]
    no_usage: ["1", replies with no token counts]
    output_tokens: ["1", mean output length as the server counted it]
    output_tokens_per_s: [s-1, output tokens a second]
    per_token_s: [s, median time of each further token]
    prompt_tokens: ["1", mean input length as the server counted it]
    rate_limited: ["1", requests that were refused with 429]
    reasoning_tokens: ["1", mean output tokens that were reasoning]
    request_s: [s, median time of a whole request]
    requests_per_s: [s-1, requests a second]
    send_delay_p99_s: [s, 99th percentile of the client's own delay in sending]
    sent_requests: ["1", all requests that were sent]
    server_decode_s: [s, median time in decode by the server's own clock]
    server_prefill_s: [s, median time in prefill by the server's own clock]
    server_queue_s: [s, median time in the queue by the server's own clock]
    timed_requests: ["1", requests behind the percentiles]
    timeout: ["1", requests that timed out]
    tokens_per_chunk: ["1", mean tokens in one piece of the stream]
    window_s: [s, length of the steady window]
  timeline:
    end_s: [s, "end of the bin, from the recording's start"]
    least_w: [W, lowest power of the subsystem in the bin]
    overlay: the shortest overlay that touches the bin
    peak_w: [W, highest power of the subsystem in the bin]
    power_w: [W, mean power of the subsystem in the bin]
    start_s: [s, "start of the bin, from the recording's start"]
    waiting: ["1", "1 while the job queues; this power is in no total"]
  token_latency:
    basis: origin of the times
    measure: decode, or the request's time over its output tokens
    per_token_s: [s, "time of one output token, by measure"]
    reference: the system that shares are taken of
    share: ["1", per_token_s over the reference's]
    ties_with_reference: ["1", "1 if it cannot be told from the reference"]
  training_fewest_joules:
    <<: *training
    energy_j: [J, "energy of one sample or of reaching the target, as goal says"]
    excess_j: [J, energy_j less that of the system's best point]
    goal: what the energy is for
    rank: ["1", "place among the system's points, from the fewest joules"]
    runner_up_ties: ["1", "1 if the second best cannot be told from the best"]
    verdict: fewest, tie, more, or only one
  training_saturation:
    <<: *training
    c_s_per_sample: [s, "c in the fit t0 + c * b of an update's time: the time that one more sample adds"]
    global_batch_at_90: ["1", global batch at which the fit reaches 90% of the most throughput]
    half_global_batch: ["1", global batch at which the fit reaches half of the most throughput]
    half_micro_batch: ["1", micro-batch at which the fit reaches half of the most throughput]
    max_samples_per_s: [s-1, "the most throughput, which is 1/c"]
    micro_batch_at_90: ["1", micro-batch at which the fit reaches 90% of the most throughput]
    misfit: ["1", "the fitted time over update_s, less 1"]
    t0_s: [s, "t0 in the fit t0 + c * b: the fixed time of an update"]
    update_s: [s, time of one weight update]
    verdict: fitted, already saturated, not identified, or fits badly
  training_scaling:
    <<: *training
    base_devices: ["1", fewest devices that ran on this curve]
    by: how the work is spread over more devices
    efficiency: ["1", speed_up over ideal_speed_up]
    energy_ratio: ["1", energy_per_sample_j over that at base_devices]
    ideal_speed_up: ["1", devices over base_devices]
    scaling: weak (each replica's batch is fixed) or strong (the global batch is)
    speed_up: ["1", throughput over that at base_devices]
  training_sweep:
    <<: *training
    global_batch_90: ["1", smallest global batch that reaches 90% of the curve's best throughput]
    global_batch_90_least: ["1", smallest global batch whose interval reaches 90%]
    global_batch_90_most: ["1", smallest global batch whose whole interval reaches 90%]
    largest_global_batch_run: ["1", largest global batch that completed]
    largest_micro_batch_run: ["1", micro-batch of the largest batch that completed]
    micro_batch_90: ["1", micro-batch of the smallest batch that reaches 90% of the curve's best throughput]
    micro_batch_90_least: ["1", micro-batch of the smallest batch whose interval reaches 90%]
    micro_batch_90_most: ["1", micro-batch of the smallest batch whose whole interval reaches 90%]
    out_of_memory_global_batch: ["1", global batch at out_of_memory_micro_batch]
    out_of_memory_micro_batch: ["1", smallest micro-batch that ran out of memory]
    share_of_best: ["1", throughput over the curve's best]
  training_throughput:
    <<: *training
    benchmarks: the benchmarks that ask for this point
    failed_runs: ["1", runs that did not complete]
    least_samples_per_s: [s-1, samples a second of the slowest repeat]
    median_samples_per_s: [s-1, median samples a second of the repeats]
    median_tokens_per_s: [s-1, median tokens a second of the repeats]
    most_samples_per_s: [s-1, samples a second of the fastest repeat]
  training_time:
    <<: *training
    compile_j: [J, "energy of compiling, which is in no other column"]
    compile_s: [s, "time of compiling, which is in no other column"]
    energy_to_train_j: [J, energy to reach the goal]
    goal: the target, or the epochs and samples that are projected
    outcome: whether every run reached the target, or projected
    power_basis: origin of the power that the energy rests on
    reached_runs: ["1", runs that reached the target]
    samples: ["1", samples trained on]
    spent_j: [J, "mean energy that the runs spent, whether or not they reached the target"]
    spent_s: [s, "mean time that the runs spent, whether or not they reached the target"]
    stopped_by: what ended the runs
    time_to_train_s: [s, time to reach the goal]
  verdicts:
    grade: how far the run can be trusted
    held_back_by: what keeps it from the next level
    level: ["1", "the EE HPC WG level that its total could claim, or 0"]
    summary: the verdict in a sentence
  warnings:
    warning: a reason to doubt the row
