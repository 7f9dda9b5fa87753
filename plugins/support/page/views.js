// One view for each command's JSON report.

function createSiteItem([source, sites]) {
  const [{ op_name: operationName, instruction, graph }] = sites;
  const details = [operationName ?? instruction, graph && `in ${graph}`,
    sites.length > 1 && `and ${sites.length - 1} more`];
  return createElement("li", {}, createCode(source ?? "no source line"), " ",
    createElement("span", { class: "muted" }, details.filter(Boolean).join(" ")));
}

function createFinding(finding) {
  const sitesBySource = [...Map.groupBy(finding.sites, (site) => site.source)];
  const labels = [finding.rule, finding.code, finding.allowed && "allowed",
    finding.count > 0 && formatCount(finding.count, "instruction")];
  return createElement("div", { class: "finding" },
    createElement("p", {},
      createElement("strong", { class: finding.severity === "error" ? "error" : "warning" },
        finding.severity),
      ` ${finding.cause} `,
      createElement("span", { class: "muted" }, `(${labels.filter(Boolean).join(", ")})`)),
    createElement("ul", {}, createPagedNodes(sitesBySource, 3, createSiteItem,
      (button) => createElement("li", {}, button))),
    finding.remedy ? createNote("Remedy: ", finding.remedy) : null);
}

function createFindingsSection(findings) {
  return findings.length > 0 && createSection("findings", "Findings",
    createPagedNodes(findings, 10, createFinding, (button) => createElement("p", {}, button)));
}

const describeFindings = (report) => ["Findings", formatCount(report.errors, "error"),
  formatCount(report.warnings, "warning"), report.ok ? "success" : "error"];
const describePeak = (peakBytes, availableBytes) => ["Peak memory", formatBytes(peakBytes),
  `of ${formatBytes(availableBytes)} on one core`, peakBytes > availableBytes ? "error" : ""];
const createNumberColumn = (title, key, format, total) =>
  ({ title, getValue: (item) => item[key], format, total });

// Returns a node for each scope, the root first. In `scopes`, a parent precedes its children.
function buildScopeTree(scopes) {
  const nodes = new Map();
  for (const scope of scopes) {
    const separator = scope.scope.lastIndexOf("/");
    const node = { ...scope, name: scope.scope.slice(separator + 1) || "entire model", children: [] };
    nodes.get(scope.scope.slice(0, Math.max(separator, 0)))?.children.push(node);
    nodes.set(scope.scope, node);
  }
  return [...nodes.values()];
}

const MEMORY_COLUMNS = [["Parameters", "parameter_bytes", formatBytes],
  ["Activations", "activation_bytes", formatBytes], ["Live at peak", "live_at_peak_bytes", formatBytes]];
const WORK_COLUMNS = [["Compute", "flops", formatFlops], ["Moved", "moved_bytes", formatBytes],
  ["Collectives", "collective_bytes", formatBytes]];
const createCostColumns = (columns, totals) => columns.map(([title, key, format]) =>
  createNumberColumn(title, key, (value) => (value ? format(value) : "–"), totals[key]));

function createScopesSection(root) {
  return createSection("scopes", "Scopes",
    createTreeTable("Scope", createCostColumns([...MEMORY_COLUMNS, ...WORK_COLUMNS], root), root));
}

// Operators are in descending order of their share of the FLOPs or the bytes, whichever is larger.
function createOperatorsSection(operators, totals) {
  const getShare = (row) => findMaximum(WORK_COLUMNS.map(([, key]) => row[key] / (totals[key] || 1)));
  const rows = Object.entries(operators).map(([name, work]) => ({ name, ...work }))
    .sort((a, b) => getShare(b) - getShare(a));
  return createSection("operators", "Operators", createTable(
    [{ title: "Operator", getValue: (row) => row.name }, ...createCostColumns(WORK_COLUMNS, totals)],
    rows, 8));
}

function createPeakSection(memory) {
  const columns = [
    { title: "Scope", getValue: (group) => group.scope || group.op_name || group.instruction },
    { title: "Source", getValue: (group) => createCode(group.source) },
    { title: "Kind", getValue: (group) => createUnbroken(group.kind) },
    { title: "Largest buffer", getValue: (group) => createUnbroken(createCode(group.shape)) },
    createNumberColumn("Buffers", "count", String),
    createNumberColumn("Size", "bytes", formatBytes, memory.peak_bytes),
  ];
  const omittedBytes = memory.live_at_peak.reduce((rest, group) => rest - group.bytes, memory.peak_bytes);
  return createSection("peak", "Live at the peak", createTable(columns, memory.live_at_peak, 8),
    omittedBytes > 0 && createNote(`Smaller groups, of ${formatBytes(omittedBytes)} in all, are omitted.`),
    memory.remedies.map((remedy) =>
      createNote(`To reduce ${formatBytes(remedy.bytes)} of the peak, ${remedy.advice}.`)));
}

function createRooflineSection(roofline, scopes) {
  const MAX_PLOTTED_SCOPES = 40;
  if (!roofline.source)
    return createSection("roofline", "Roofline", createNote("The target has no published rates."));
  const plottedScopes = scopes.slice(1)
    .filter((scope) => scope.children.length === 0 && scope.flops > 0 && scope.moved_bytes > 0)
    .sort((a, b) => b.flops - a.flops).slice(0, MAX_PLOTTED_SCOPES);
  return createSection("roofline", "Roofline", createRooflineChart(roofline, plottedScopes),
    createNote(`Compute ${formatSeconds(roofline.compute_seconds)}, `,
      `memory ${formatSeconds(roofline.memory_seconds)}, `,
      `communication ${formatSeconds(roofline.communication_seconds)}: lower bounds from `,
      createElement("a", { href: roofline.source }, "AWS's published rates"),
      ", not compared with hardware.",
      plottedScopes.length > 0 && " Small points are the scopes with the most FLOPs."));
}

function renderModel(report) {
  const { memory, roofline } = report;
  const subtitle = [report.module, report.target, `rules of neuronx-cc ${report.compiler_version}`,
    formatCount(report.instructions, "instruction"), report.ranks && formatCount(report.ranks, "rank")]
    .filter(Boolean).join(" · ");
  if (!memory)
    return [createHeader(report.model, subtitle, [describeFindings(report)]),
      createFindingsSection(report.findings)];
  const scopes = buildScopeTree(report.scopes);
  return [
    createHeader(report.model, subtitle, [
      describeFindings(report),
      describePeak(memory.peak_bytes, memory.available_bytes),
      ["Compute", formatFlops(scopes[0].flops), `${formatBytes(roofline.moved_bytes)} moved, on one core`],
      roofline.source && ["Time, at least", formatSeconds(roofline.lower_bound_seconds),
        `bound by ${roofline.bound}`],
    ].filter(Boolean)),
    createFindingsSection(report.findings),
    createElement("div", { class: "columns" },
      createSection("memory", "Memory over the schedule", createMemoryChart(report.schedule, memory),
        createNote("An estimate for one core. A loop body appears once. "
          + "Point at the curve for a kernel's scope and source line.")),
      createRooflineSection(roofline, scopes)),
    createScopesSection(scopes[0]),
    createPeakSection(memory),
    createOperatorsSection(report.operators, scopes[0]),
  ];
}

function renderComparison(report) {
  const getRowName = (row) => [row.scope || row.instruction,
    row.iterations.length > 0 && `[${row.iterations}]`,
    report.ranks > 1 && row.rank !== null && `(rank ${row.rank})`].filter(Boolean).join(" ");
  const columns = [
    { title: "Layer", getValue: getRowName },
    { title: "Source", getValue: (row) => createCode(row.source) },
    createNumberColumn("Minimum", "min", formatReal),
    createNumberColumn("Maximum", "max", formatReal),
    createNumberColumn("NaNs", "nans", String),
    createNumberColumn("Infinities", "infinities", String),
    createNumberColumn("Relative error", "error", formatReal,
      findMaximum(report.scopes.map((row) => row.error))),
  ];
  const passedCount = report.outputs.filter((output) => output.comparison.passed).length;
  return [
    createHeader(report.model, "The cast model, compared with the uncast model", [
      ["Result", report.passed ? "passed" : "failed", null, report.passed ? "success" : "error"],
      ["Outputs within tolerance", `${passedCount} of ${report.outputs.length}`,
        `rtol ${formatReal(report.rtol)}, atol ${formatReal(report.atol)}`],
      ["Casts", String(report.cast_count)],
    ]),
    createSection("findings", "Findings", createElement("pre", {}, report.summary.trim())),
    report.scopes.length > 0 && [
      createSection("errors", "Relative error by layer", createErrorChart(report.scopes, getRowName),
        createNote("An error of 0 is at the bottom, and a layer that is not finite at the top.")),
      createSection("layers", "Layers", createTable(columns, report.scopes, 50),
        report.scopes_truncated && createNote("The report omits further layers."))],
  ];
}

function renderEmulation(report) {
  const cores = report.peak_memory_bytes.map((bytes, index) => ({ name: `core ${index}`, bytes }));
  const columns = [{ title: "Core", getValue: (core) => core.name },
    createNumberColumn(`Peak, of ${formatBytes(report.core_memory_bytes)}`, "bytes", formatBytes,
      report.core_memory_bytes)];
  return [
    createHeader(`Emulation of ${report.target}`,
      `${formatCount(report.graph_count, "graph")} on ${formatCount(cores.length, "virtual core")}`,
      [describeFindings(report),
        describePeak(findMaximum(report.peak_memory_bytes), report.core_memory_bytes)]),
    createFindingsSection(report.findings),
    createSection("memory", "Peak memory", createTable(columns, cores, 64)),
  ];
}

const VIEWS = { model: renderModel, comparison: renderComparison, emulation: renderEmulation };
const reportElement = document.getElementById("report");
document.body.append(
  createElement("main", {}, VIEWS[reportElement.dataset.view](JSON.parse(reportElement.textContent))));
