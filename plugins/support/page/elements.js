// Number formats and generic elements. page.c concatenates this file, charts.js and views.js into
// one module. Strings from a report enter the document only as text nodes.

function formatScaled(value, base, units) {
  const exponent = Math.max(0, Math.min(units.length - 1,
    Math.floor(Math.log2(value) / Math.log2(base))));
  const scaled = value / base ** exponent;
  return `${scaled >= 100 ? Math.round(scaled) : Number(scaled.toPrecision(3))} ${units[exponent]}`;
}

const formatBytes = (bytes) =>
  formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
const formatFlops = (flops) =>
  formatScaled(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", "EFLOP"]);
const formatSeconds = (seconds) => formatScaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
const formatCount = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A report has null for a NaN or an infinity.
function formatReal(value) {
  if (value === null) return "not finite";
  const magnitude = Math.abs(value);
  return value !== 0 && (magnitude < 1e-3 || magnitude >= 1e5)
    ? Number(value.toPrecision(3)).toExponential() : String(Number(value.toPrecision(3)));
}

// `children` may nest arrays. Entries that are null, undefined or false are omitted.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity))
    if (child !== null && child !== undefined && child !== false) element.append(child);
  return element;
}

const createElement = (tag, attributes, ...children) =>
  populateElement(document.createElement(tag), attributes, children);
const createNote = (...children) => createElement("p", { class: "muted" }, children);
const createCode = (text) => createElement("code", {}, text);
const createUnbroken = (child) => createElement("span", { class: "unbroken" }, child);
const createSection = (id, title, ...children) =>
  createElement("section", { id }, createElement("h2", {}, title), children);

// Each metric is [label, value, detail, className]; the last two are optional.
function createHeader(title, subtitle, metrics) {
  document.title = `${title} · nxcc`;
  return createElement("header", {}, createElement("h1", {}, title), createNote(subtitle),
    createElement("div", { class: "metrics" }, metrics.map(([label, value, detail, className]) =>
      createElement("div", { class: "metric" }, createNote(label),
        createElement("strong", { class: className ?? "" }, value), createNote(detail)))));
}

// Returns the nodes of the first `pageSize` items, and a button that replaces itself with the next
// ones, so that the document's size is independent of the model's. `wrapButton` returns the
// button's container.
function createPagedNodes(items, pageSize, createNode, wrapButton, start = 0) {
  const end = start + pageSize;
  const nodes = items.slice(start, end).map(createNode);
  if (end >= items.length) return nodes;
  const button = createElement("button", {}, `Show more (${items.length - end} remaining)`);
  const container = wrapButton(button);
  button.onclick = () => container.replaceWith(
    ...createPagedNodes(items, Math.max(pageSize, 200), createNode, wrapButton, end).flat(Infinity));
  return [...nodes, container];
}

// A column has `title` and `getValue`. A numeric one also has `format`, and may have `total`, the
// value at which the cell's bar is full.
function createCell(column, item) {
  const value = column.getValue(item);
  if (!column.format) return createElement("td", {}, value);
  const share = column.total > 0 ? Math.min(1, value / column.total) : 0;
  return createElement("td", { class: "number", style: `--share: ${100 * share}%` },
    column.format(value));
}

const createRow = (columns, item) =>
  createElement("tr", {}, columns.map((column) => createCell(column, item)));
const createFullRow = (columns, child) =>
  createElement("tr", {}, createElement("td", { colspan: columns.length }, child));
const assembleTable = (columns, rows) => createElement("table", {},
  createElement("thead", {}, createElement("tr", {}, columns.map((column) =>
    createElement("th", { class: column.format ? "number" : "" }, column.title)))),
  createElement("tbody", {}, rows));

function createTable(columns, items, pageSize) {
  return assembleTable(columns, createPagedNodes(items, pageSize,
    (item) => createRow(columns, item), (button) => createFullRow(columns, button)));
}

// Each node has `name` and `children`. The rows of a node's children exist only while it is
// expanded.
function createTreeTable(title, valueColumns, root) {
  const PAGE_SIZE = 40;
  const MAX_INITIAL_ROWS = 24;
  const columns = [{ title }, ...valueColumns];
  const setDepth = (row, depth) => populateElement(row, { "data-depth": depth }, []);

  function createTreeRow(node, depth) {
    const button = node.children.length > 0
      && createElement("button", { "aria-expanded": false }, node.name);
    const row = setDepth(createRow(valueColumns, node), depth);
    row.prepend(createElement("td", {},
      createElement("div", { class: "scope", style: `--depth: ${depth}` }, button || node.name)));
    if (button) button.onclick = () => toggleRow(node, row, depth, button);
    return row;
  }

  function toggleRow(node, row, depth, button) {
    const isExpanding = button.ariaExpanded === "false";
    button.ariaExpanded = isExpanding;
    while (Number(row.nextSibling?.dataset.depth) > depth) row.nextSibling.remove();
    if (isExpanding)
      row.after(...createPagedNodes(node.children, PAGE_SIZE,
        (child) => createTreeRow(child, depth + 1),
        (moreButton) => setDepth(createFullRow(columns, moreButton), depth + 1)));
  }

  const table = assembleTable(columns, createTreeRow(root, 0));
  // Expands entire levels: the first one, and further ones while the table stays short.
  for (let level = root.children, rowCount = 1; level.length > 0;
    level = level.flatMap((node) => node.children)) {
    if (rowCount > 1 && rowCount + level.length > MAX_INITIAL_ROWS) break;
    rowCount += level.length;
    for (const button of table.querySelectorAll("[aria-expanded=false]")) button.click();
  }
  return table;
}
