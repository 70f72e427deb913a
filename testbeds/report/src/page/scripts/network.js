// Draws a run's network in one frame of its replay.

/** @typedef {{x: number, y: number}} Point */
/** @typedef {(frame: number) => void} Painter */

const STATES = ["idle", "sending", "paused", "stalled"];
/** The width of a name that stands on end, in pixels. */
const NAME_HEIGHT = 11;

/**
 * Dashes that move along a link as the frames pass.
 * @param {Element} layer
 * @param {Point} from
 * @param {Point} to
 * @param {(frame: number) => number} thickness
 * @returns {Painter}
 */
function drawPackets(layer, from, to, thickness) {
  const line = add(layer, "line", { class: "packets", x1: from.x, y1: from.y, x2: to.x, y2: to.y });
  return (frame) => {
    line.style.strokeWidth = String(thickness(frame));
    line.style.strokeDashoffset = String(-3 * frame);
  };
}

/**
 * A port is a link with a gauge on it, which fills from its far end back towards the switch.
 * @param {Element} links
 * @param {Element} gauges
 * @param {Port} port
 * @param {Point} from
 * @param {Point} to
 * @param {boolean} large Whether its gauge always shows, and has labels.
 * @returns {Painter}
 */
function drawPort(links, gauges, port, from, to, large) {
  // ACKs alone keep a link about 5% busy.
  const thickness = (/** @type {number} */ frame) => (port.busy[frame] > 10 ? 1 + port.busy[frame] / (large ? 14 : 35) : 0);
  const packets = drawPackets(links, from, to, thickness);
  const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  const distance = Math.hypot(to.x - from.x, to.y - from.y);
  const [length, width] = large ? [Math.min(0.6 * distance, 110), 34] : [Math.min(0.45 * distance, 50), 7];
  // A switch is wider than it is high, so a gauge that slants must begin further out.
  const start = large ? 24 + (18 * Math.abs(to.x - from.x)) / distance : Math.max(16, 0.4 * distance);
  const transform = `translate(${from.x} ${from.y}) rotate(${angle}) translate(${start} 0)`;
  const gauge = add(gauges, "g", { class: "gauge", transform });
  const box = { y: -width / 2, height: width, rx: 2 };
  add(gauge, "rect", { class: "buffer", width: length, ...box });
  const fill = add(gauge, "rect", { class: "queue", ...box });
  /** @type {(x: number, y: number, kind: string, text: string) => SVGElement} */
  const upright = (x, y, kind, text) =>
    add(gauge, "text", { class: kind, transform: `translate(${x} ${y}) rotate(${-angle})` }, text);
  const beside = width / 2 + (large ? 13 : 7);
  const k = port.k === null ? 0 : length * Math.max(0, 1 - port.k / port.buffer);
  if (k > 0) add(gauge, "line", { class: "threshold", x1: k, x2: k, y1: -width / 2 - 2, y2: width / 2 + 2 });
  // Only beside a gauge that points down is there room for words.
  const wordy = large && Math.abs(angle - 90) < 30;
  const [before, after] = wordy ? ["before", "after"] : ["", ""];
  if (k > 0 && large) upright(k, beside - 4, "", "K");
  const count = large ? upright((wordy ? 0.5 : 0.65) * length, beside + 10, `count ${before}`, "") : null;
  const diamond = upright(Math.max(k, 24), -beside, `marking ${after}`, "◆");
  const cross = upright(6, -beside, `dropping ${after}`, "✕");
  const trim = upright(wordy ? length - 6 : 16, -beside, `trimming ${after}`, "▼");
  // The pause holds back what comes the other way, so its sign stands apart from the gauge.
  const [pauseX, pauseY] = [0.72 * to.x + 0.28 * from.x, 0.72 * to.y + 0.28 * from.y];
  const pause = add(gauges, "text", { class: "pausing", x: pauseX, y: pauseY }, "II");
  return (frame) => {
    const filled = length * Math.min(1, port.queue[frame] / port.buffer);
    packets(frame);
    gauge.classList.toggle("off", !large && port.queue[frame] <= Math.max(2, 0.05 * port.buffer) && port.drops[frame] === 0 && !port.trims[frame]);
    fill.setAttribute("x", String(length - filled));
    fill.setAttribute("width", String(filled));
    diamond.classList.toggle("off", port.marks[frame] === 0);
    cross.classList.toggle("off", port.drops[frame] === 0);
    trim.classList.toggle("off", !port.trims[frame]);
    pause.classList.toggle("off", !port.pausing.includes(frame));
    if (count) count.textContent = `${port.queue[frame]}${wordy ? " queued" : ""}`;
    if (wordy) diamond.textContent = `◆ ${port.marks[frame]} marked`;
    if (wordy) cross.textContent = `✕ ${port.drops[frame]} dropped`;
    if (wordy) trim.textContent = `▼ ${port.trims[frame]} trimmed`;
  };
}

/**
 * @param {Element} layer
 * @param {Place} node
 * @param {Point} at
 * @param {number} room The width that it has to itself.
 * @returns {Painter}
 */
function drawNode(layer, node, at, room) {
  const group = add(layer, "g", { transform: `translate(${at.x} ${at.y})` });
  add(group, "title", {}, node.name);
  const [states, width] = [node.states, 8.5 * node.name.length];
  if (states === null) {
    const box = Math.min(width + 22, 0.85 * room);
    add(group, "rect", { class: "switch", x: -box / 2, y: -12, width: box, height: 24, rx: 5 });
    const size = Math.min(12, (12 * (box - 2)) / (0.85 * width));
    if (size >= 7) add(group, "text", { style: `font-size: ${size}px` }, node.name);
    return () => {};
  }
  const radius = Math.max(1.5, Math.min(9, 0.36 * room));
  const dot = add(group, "circle", { r: radius, style: `--ring: ${radius / 2}px` });
  const side = node.y === 0 ? -1 : 1;
  if (room > Math.max(width, 26)) {
    add(group, "text", { y: 21 * side }, node.name);
  } else if (Math.floor(at.x / room) % Math.ceil(NAME_HEIGHT / room) === 0) {
    // In a crowd, names stand on end, and only as many as fit.
    add(group, "text", { class: "crowded", transform: `translate(0 ${(radius + 14) * side}) rotate(-90)` }, node.name);
  }
  return (frame) => dot.setAttribute("class", `host ${STATES[Number(states[frame])]}`);
}

/**
 * Draws the network to fit `stage`.
 * @param {Element} stage
 * @param {Replay} replay
 * @returns {Painter}
 */
function drawNetwork(stage, { nodes, ports }) {
  stage.replaceChildren();
  const [wires, links, gauges, places] = [0, 1, 2, 3].map(() => add(stage, "g", {}));
  const width = Math.min(stage.clientWidth, 120 * nodes.length);
  const [left, height] = [(stage.clientWidth - width) / 2, stage.clientHeight - 64];
  const points = nodes.map(({ x, y }) => ({ x: left + x * width, y: 32 + y * height }));
  const simple = nodes.filter((node) => node.states === null).length <= 2;
  const uplinks = ports.flatMap((port) => {
    const [from, to, { states }] = [points[port.from], points[port.to], nodes[port.to]];
    add(wires, "line", { class: "wire", x1: from.x, y1: from.y, x2: to.x, y2: to.y });
    return states ? [drawPackets(links, to, from, (frame) => (STATES[Number(states[frame])] === "sending" ? 1.5 : 0))] : [];
  });
  const painters = [
    ...uplinks,
    ...ports.map((port, n) => drawPort(links, gauges, port, points[port.from], points[port.to], simple && n === 0)),
    ...nodes.map((node, n) => drawNode(places, node, points[n], width / nodes.filter(({ y }) => y === node.y).length)),
  ];
  return (frame) => painters.forEach((paint) => paint(frame));
}
