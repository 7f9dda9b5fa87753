// SVG charts.

const CHART_MARGIN = { left: 78, right: 24, top: 22, bottom: 38 };

const createShape = (tag, attributes, ...children) => populateElement(
  document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const createTooltip = (text) => createShape("title", {}, text);
const formatPoints = (points) => points.map((point) => point.join(",")).join(" ");
const findMaximum = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const findMinimum = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

// An axis has `ticks`, `format`, and `normalize`, which maps a value to [0, 1].
function createLinearAxis(maximum, base, format) {
  const limit = Math.max(maximum, 1);
  const unit = base ** Math.max(0, Math.floor(Math.log(limit / 5) / Math.log(base)));
  const step = [1, 2, 5, 10].map((factor) => factor * unit).find((size) => limit / size <= 5);
  const ticks = Array.from({ length: Math.floor(limit / step) + 1 }, (_, index) => index * step);
  return { ticks, format, normalize: (value) => value / limit };
}

// The range covers the positive `values` in powers of ten. Smaller values map to its start.
function createLogAxis(values, format) {
  const exponents = values.filter((value) => value > 0).map(Math.log10);
  const low = exponents.length > 0 ? Math.floor(findMinimum(exponents)) : 0;
  const high = Math.max(low + 1, Math.ceil(findMaximum(exponents)));
  const stride = Math.ceil((high - low) / 6);
  const ticks = Array.from({ length: Math.floor((high - low) / stride) + 1 },
    (_, index) => 10 ** (low + index * stride));
  return { ticks, format, minimum: 10 ** low, maximum: 10 ** high,
    normalize: (value) => Math.max(0, (Math.log10(value) - low) / (high - low)) };
}

// `drawSeries` receives the frame: its edges, and the functions from values to coordinates.
function createChart({ description, xTitle, xAxis, yAxis, width = 540 }, drawSeries) {
  const height = 260;
  const { left, top } = CHART_MARGIN;
  const right = width - CHART_MARGIN.right;
  const bottom = height - CHART_MARGIN.bottom;
  const toX = (value) => left + xAxis.normalize(value) * (right - left);
  const toY = (value) => bottom - yAxis.normalize(value) * (bottom - top);
  const createText = (x, y, anchor, text) =>
    createShape("text", { x, y, "text-anchor": anchor }, text);
  return createShape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    yAxis.ticks.map((tick) => [
      createShape("line", { class: "grid", x1: left, x2: right, y1: toY(tick), y2: toY(tick) }),
      createText(left - 6, toY(tick) + 4, "end", yAxis.format(tick))]),
    xAxis.ticks.map((tick) => createText(toX(tick), bottom + 15, "middle", xAxis.format(tick))),
    createText((left + right) / 2, height - 4, "middle", xTitle),
    drawSeries({ left, right, top, bottom, toX, toY }));
}

function drawMarker(frame, x, y, label, labelOffset = -9) {
  const isOnLeft = x < frame.left + 0.7 * (frame.right - frame.left);
  return [createShape("circle", { class: "marker", cx: x, cy: y, r: 4.5 }),
    createShape("text", { class: "label", x, y: y + labelOffset,
      "text-anchor": isOnLeft ? "start" : "end" }, label)];
}

function drawLimit(frame, value, label) {
  const y = frame.toY(value);
  return [createShape("line", { class: "limit", x1: frame.left, x2: frame.right, y1: y, y2: y }),
    createShape("text", { x: frame.right, y: y - 5, "text-anchor": "end" }, label)];
}

function createMemoryChart(schedule, memory) {
  const { points, step_count: stepCount } = schedule;
  // A capacity far above the peak would flatten the curve.
  const showsCapacity = memory.available_bytes < 2 * memory.peak_bytes;
  const maximum = 1.05 * Math.max(memory.peak_bytes, showsCapacity ? memory.available_bytes : 0);
  return createChart({
    description: "Live memory over the schedule",
    xTitle: "kernel, in order of execution",
    xAxis: createLinearAxis(stepCount, 10, (step) => step.toLocaleString("en")),
    yAxis: createLinearAxis(maximum, 2, formatBytes),
  }, (frame) => {
    const spans = points.map((point, index) => ({ point, y: frame.toY(point.live_bytes),
      start: frame.toX(point.step), end: frame.toX(points[index + 1]?.step ?? stepCount) }));
    const outline = spans.flatMap(({ start, end, y }) => [[start, y], [end, y]]);
    const peak = spans.findLast(({ point }) => point.step <= schedule.peak_step);
    return [
      createShape("polygon", { class: "area",
        points: formatPoints([[frame.left, frame.bottom], ...outline, [frame.right, frame.bottom]]) }),
      createShape("polyline", { class: "line", points: formatPoints(outline) }),
      showsCapacity
        && drawLimit(frame, memory.available_bytes, `one core: ${formatBytes(memory.available_bytes)}`),
      spans.map(({ point, start, end }) => createShape("rect",
        { class: "hover-target", x: start, width: end - start, y: frame.top, height: frame.bottom - frame.top },
        createTooltip([formatBytes(point.live_bytes), point.scope, point.instruction, point.source]
          .filter(Boolean).join("\n")))),
      peak && drawMarker(frame, (peak.start + peak.end) / 2, peak.y, `peak ${formatBytes(memory.peak_bytes)}`),
    ];
  });
}

// Each of `scopes` is drawn on the roofline, at its own arithmetic intensity.
function createRooflineChart(roofline, scopes) {
  const { peak_flops_per_second: peakRate, memory_bytes_per_second: bandwidth } = roofline;
  const getRate = (intensity) => Math.min(peakRate, intensity * bandwidth);
  const ridge = peakRate / bandwidth;
  // Clamped, since a scope that is fused away or only copies data would stretch the axis.
  const getIntensity = (scope) =>
    Math.max(0.1, Math.min(scope.flops / scope.moved_bytes, 100 * ridge));
  const hasProducts = roofline.matmul_flops > 0 && roofline.moved_bytes > 0;
  const modelIntensity = hasProducts ? roofline.matmul_flops / roofline.moved_bytes : ridge;
  const modelRate = hasProducts ? roofline.matmul_flops / roofline.lower_bound_seconds : peakRate;
  const xAxis = createLogAxis([ridge / 10, ridge * 3, modelIntensity, ...scopes.map(getIntensity)],
    formatReal);
  const yAxis = createLogAxis([getRate(xAxis.minimum), peakRate * 1.5, modelRate],
    (rate) => `${formatFlops(rate)}/s`);
  return createChart({ description: "Roofline", xTitle: "FLOPs per byte moved", xAxis, yAxis }, (frame) => {
    const toPoint = (intensity) => [frame.toX(intensity), frame.toY(getRate(intensity))];
    return [
      createShape("polyline",
        { class: "line", points: formatPoints([xAxis.minimum, ridge, xAxis.maximum].map(toPoint)) }),
      scopes.map((scope) => {
        const [cx, cy] = toPoint(getIntensity(scope));
        return createShape("circle", { class: "point", cx, cy, r: 3.5 },
          createTooltip(`${scope.scope}\n${formatReal(scope.flops / scope.moved_bytes)} FLOPs per byte`));
      }),
      hasProducts && drawMarker(frame, frame.toX(modelIntensity), frame.toY(modelRate), "entire model", 18),
    ];
  });
}

const isNonFinite = (row) => row.error === null || row.nans > 0 || row.infinities > 0;

// `rows` are in order of execution. Beyond MAX_POINTS rows, a point is the worst of several.
function createErrorChart(rows, getRowName) {
  const MAX_POINTS = 1000;
  const getSeverity = (row) => (isNonFinite(row) ? Infinity : row.error);
  const selectWorse = (a, b) => (getSeverity(b.row) > getSeverity(a.row) ? b : a);
  const groups = Map.groupBy(rows.map((row, index) => ({ row, index })),
    ({ index }) => Math.floor(index / Math.ceil(rows.length / MAX_POINTS)));
  const points = Array.from(groups.values(), (group) => group.reduce(selectWorse));
  const yAxis = createLogAxis(points.map(({ row }) => row.error), formatReal);
  return createChart({
    description: "Relative error by layer", xTitle: "layer, in order of execution", width: 1100, yAxis,
    xAxis: createLinearAxis(rows.length - 1, 10, String),
  }, (frame) => {
    const toPoint = ({ row, index }) =>
      [frame.toX(index), isNonFinite(row) ? frame.top : frame.toY(row.error)];
    const describeRow = (row) =>
      `${getRowName(row)}: ${isNonFinite(row) ? "not finite" : formatReal(row.error)}`;
    const worst = points.reduce(selectWorse);
    return [
      createShape("polyline", { class: "line", points: formatPoints(points.map(toPoint)) }),
      drawMarker(frame, ...toPoint(worst), describeRow(worst.row)),
      points.map((point) => {
        const [cx, cy] = toPoint(point);
        return createShape("circle", { class: isNonFinite(point.row) ? "marker" : "point", cx, cy, r: 3.5 },
          createTooltip(describeRow(point.row)));
      }),
    ];
  });
}
