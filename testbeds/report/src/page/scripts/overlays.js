// What Chart.js has no series for: shading, stretches, error bars and rules.

/** Calls `draw` with all but the chart's data area masked. @type {(chart: any, draw: () => void) => void} */
function clipped({ ctx, chartArea }, draw) {
  Chart.helpers.clipArea(ctx, { ...chartArea, top: chartArea.top - HEADROOM });
  draw();
  Chart.helpers.unclipArea(ctx);
}

/** How thick a stretch is, in pixels. @type {(chart: any, spec: Spec) => number} */
const thicknessOf = ({ scales: { y } }, spec) => Math.min(22, (spec.stretchHeight * y.height) / (y.max - y.min));

/**
 * @param {any} chart
 * @param {Spec} spec
 * @param {Series[]} shown
 */
function drawBehind(chart, spec, shown) {
  const { ctx, chartArea: area, scales: { x, y } } = chart;
  ctx.fillStyle = themed("grid");
  if (spec.measured) {
    const [from, until] = spec.measured.map((time) => x.getPixelForValue(time));
    if (from > area.left) ctx.fillRect(area.left, area.top, from - area.left, area.height);
    if (until < area.right) ctx.fillRect(until, area.top, area.right - until, area.height);
  }
  ctx.fillStyle = themed("line");
  spec.lanes.forEach((_, lane) => ctx.fillRect(area.left, y.getPixelForValue(lane), area.width, 1));
  const thickness = thicknessOf(chart, spec);
  for (const series of shown.filter(({ mark }) => mark === "Stretch")) {
    ctx.fillStyle = colourOf(series);
    ctx.beginPath();
    for (const [, row, from, until] of series.points) {
      const [left, right] = [from, until].map((time) => Math.round(x.getPixelForValue(time)));
      ctx.rect(left, y.getPixelForValue(row) - thickness / 2, Math.max(1, right - left), thickness);
    }
    ctx.fill();
  }
}

/**
 * @param {any} chart
 * @param {Spec} spec
 */
function drawInFront(chart, spec) {
  const { ctx, chartArea: area, scales: { y } } = chart;
  const down = (/** @type {number} */ value) => Math.min(area.bottom, Math.max(area.top, y.getPixelForValue(shifted(spec.y, value))));
  ctx.font = `12px ${Chart.defaults.font.family}`;
  spec.series.forEach((series, index) => {
    if (!chart.isDatasetVisible(index) || (series.mark !== "Curve" && series.mark !== "Bar")) return;
    ctx.fillStyle = series.mark === "Bar" ? themed("ink") : colourOf(series, 0.6);
    ctx.textAlign = "center";
    series.points.forEach(([, value, low = value, high = value], place) => {
      const { x, width } = chart.getDatasetMeta(index).data[place];
      if (width > 40) ctx.fillText(show(spec.y, value, 3), x, down(high) - 5);
      if (low === high) return;
      ctx.fillRect(x - 0.5, down(high), 1, down(low) - down(high));
      // An interval can pass what is possible, such as zero. It has no cap where the axis ends it.
      for (const end of [low, high]) if (spec.y.low <= end && end <= spec.y.high) ctx.fillRect(x - 3, down(end) - 0.5, 6, 1);
    });
  });
  ctx.textAlign = "right";
  let taken = { left: 0, base: -Infinity };
  for (const [name, level] of spec.rules) {
    const isInView = shifted(spec.y, level) <= y.max;
    ctx.fillStyle = themed("ink");
    for (let x = area.left; isInView && x < area.right; x += 6) ctx.fillRect(x, down(level) - 0.5, 2, 1);
    const [text, base] = [isInView ? name : `${name} ↑`, down(level) - 6];
    const right = Math.abs(base - taken.base) < 14 ? taken.left - 12 : area.right - 2;
    taken = { left: right - ctx.measureText(text).width, base };
    Object.assign(ctx, { fillStyle: themed("paper") }).fillRect(taken.left - 2, base - 11, right - taken.left + 4, 13);
    Object.assign(ctx, { fillStyle: themed("ink") }).fillText(text, right, base);
  }
}
