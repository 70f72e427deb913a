// A chart in the terms of Chart.js.

/** The share of a lane that its data takes. The rest parts it from the lane above. */
const LANE_FILL = 0.78;

/** Above the data, for the value of a full bar or the name of a rule, in pixels. */
const HEADROOM = 18;

/** The style and the turn of each symbol. */
const POINT_STYLES = {
  Circle: ["circle", 0],
  Square: ["rect", 0],
  Diamond: ["rectRot", 0],
  Up: ["triangle", 0],
  Down: ["triangle", 180],
  Cross: ["crossRot", 0],
  Tick: ["line", 90],
};

/** @param {Series} series */
function colourOf({ colour, opacity }, fade = 1) {
  return Chart.helpers.color(colour === "currentColor" ? themed("ink") : colour).alpha(opacity * fade).rgbString();
}

/** @type {(axis: Axis, value: number) => number} */
const shifted = ({ log, low }, value) => (log === null ? value : Math.max(value, low) + log);

/**
 * Where a value of `series` lies on the chart's y scale, on which each lane takes one unit.
 * @param {Spec} spec
 * @param {Series} series
 * @param {number} y
 */
function heightOf(spec, { lane }, y) {
  if (!spec.lanes.length) return shifted(spec.y, y);
  return spec.lanes.length - 1 - lane + (LANE_FILL * y) / spec.y.high;
}

/**
 * @param {Spec} spec
 * @param {Series} series
 * @param {boolean} hidden
 */
function dataset(spec, series, hidden) {
  const { mark, points } = series;
  const lanes = Math.max(1, spec.lanes.length);
  const edge = (lanes - 1 - series.lane + (mark === "Above" ? (lanes > 1 ? LANE_FILL : 1) : 0)) / lanes;
  const isSymbol = countsEvents(series) || mark === "Symbol";
  const [pointStyle, pointRotation] = POINT_STYLES[series.shape];
  const point = (/** @type {number[]} */ [x, y]) => ({
    x: shifted(spec.x, x),
    y: countsEvents(series) ? edge : heightOf(spec, series, y),
  });
  return {
    type: mark === "Bar" ? "bar" : "line",
    // `drawBehind` draws stretches.
    data: mark === "Stretch" ? [] : points.map(point),
    hidden,
    yAxisID: countsEvents(series) ? "edge" : "y",
    order: isSymbol ? 0 : 1,
    clip: { left: 0, right: 0, top: 6, bottom: 6 },
    showLine: !isSymbol,
    borderColor: colourOf(series),
    backgroundColor: colourOf(series, mark === "Area" ? 0.2 : mark === "Band" ? 0.8 : 1),
    borderWidth: mark === "Band" || mark === "Bar" ? 0 : isSymbol || points.length > 200 ? 1.3 : 2,
    borderDash: series.dashes.map((dash) => 2 * dash),
    borderJoinStyle: "round",
    fill: mark === "Band" ? "stack" : mark === "Area" && { value: heightOf(spec, series, 0) },
    pointRadius: isSymbol || mark === "Curve" ? 4 : 0,
    pointStyle,
    pointRotation,
    grouped: spec.groupedBars,
    maxBarThickness: 64,
  };
}

/**
 * @param {Axis} axis
 * @param {object} ticks Further options of its ticks.
 */
function scale(axis, ticks) {
  const { log, low, high, factor } = axis;
  const names = new Map(axis.ticks.map(([value, name]) => [shifted(axis, value), name]));
  /** @param {number} value */
  const name = (value) => {
    const text = factor === null ? (names.get(value) ?? "") : plain(value / factor, 12);
    return text.length > 22 ? `${text.slice(0, 11)}…${text.slice(-10)}` : text;
  };
  return {
    type: log === null ? "linear" : "logarithmic",
    min: Math.min(low, high) + (log ?? 0),
    max: Math.max(low, high) + (log ?? 0),
    reverse: low > high,
    offset: false,
    title: { display: true, text: axis.label, color: themed("ink") },
    border: { color: themed("soft") },
    grid: { color: themed("grid"), tickColor: themed("line"), offset: false },
    ticks: { color: themed("soft"), includeBounds: false, maxRotation: 0, callback: name, ...ticks },
    afterBuildTicks: (/** @type {any} */ scale) => {
      if (factor === null) scale.ticks = [...names.keys()].map((value) => ({ value }));
    },
  };
}

/**
 * Leaves out each label that would touch the one before. Chart.js skips labels by their number, as
 * if ticks were evenly spaced, which a sweep's values need not be.
 * @param {any} chart
 */
function partLabels({ ctx, scales: { x } }) {
  let freeFrom = -Infinity;
  ctx.font = `12px ${Chart.defaults.font.family}`;
  for (const tick of x.ticks) {
    const [centre, half] = [x.getPixelForValue(tick.value), ctx.measureText(tick.label).width / 2];
    if (centre - half < freeFrom) tick.label = "";
    else freeFrom = centre + half + 4;
  }
}

/** Lanes as an axis, with a tick at the middle of each. @type {(spec: Spec) => Axis} */
function laneAxis({ y, lanes }) {
  const ticks = lanes.map((name, lane) => /** @type {[number, string]} */ ([lanes.length - 1 - lane + LANE_FILL / 2, name]));
  return { ...y, low: 0, high: lanes.length, factor: null, ticks };
}

/**
 * @param {Spec} spec
 * @param {Set<string>} hidden The names of series.
 * @param {?Interval} range
 */
function scales(spec, hidden, range) {
  const isScale = !spec.lanes.length && !spec.rows.length;
  /** @type {any[]} */
  const [x, y] = [
    scale(spec.x, spec.x.factor ? { autoSkipPadding: 10, maxTicksLimit: 8 } : { autoSkip: false }),
    scale(spec.lanes.length ? laneAxis(spec) : spec.y, { autoSkipPadding: 0, ...(spec.y.factor && { maxTicksLimit: 7 }) }),
  ];
  x.grid.drawOnChartArea = false;
  y.grid.display = isScale;
  y.stacked = spec.series.some(({ mark }) => mark === "Band");
  if (spec.rows.length) y.ticks.font = { size: 11, lineHeight: 1 };
  if (range && spec.overTime) [x.min, x.max] = range;
  // What is left gets the whole height.
  if (hidden.size && isScale && spec.y.factor && spec.y.low === 0) delete y.max;
  return { x, y, edge: { type: "linear", axis: "y", display: false, min: 0, max: 1 } };
}

/**
 * @param {Spec} spec
 * @param {Set<string>} hidden
 * @param {?Interval} range
 */
function config(spec, hidden, range) {
  const shown = spec.series.filter(({ name }) => !hidden.has(name));
  return {
    type: "line",
    data: { datasets: spec.series.map((series) => dataset(spec, series, hidden.has(series.name))) },
    options: {
      animation: false,
      // The page has its own legend and tooltip, which a keyboard and a screen reader can reach.
      events: [],
      plugins: { legend: false, tooltip: false },
      maintainAspectRatio: false,
      layout: { padding: { top: HEADROOM, right: 8 } },
      scales: scales(spec, hidden, range),
    },
    plugins: [
      {
        id: "weir",
        afterLayout: partLabels,
        beforeDatasetsDraw: (/** @type {any} */ chart) => clipped(chart, () => drawBehind(chart, spec, shown)),
        afterDatasetsDraw: (/** @type {any} */ chart) => clipped(chart, () => drawInFront(chart, spec)),
      },
    ],
  };
}
