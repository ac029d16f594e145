// The trend lines, drawn by Chart.js.

const LINE_COLOUR = "#dd6b33";
const BAND_COLOUR = "#dd6b3328";
const AXIS_COLOUR = "#7d868f";
const GRID_COLOUR = "#7d868f30";
const WORSE_COLOUR = "#d1561a";
const BETTER_COLOUR = "#2a7fb8";
const CHANGED_SPAN_COLOUR = "#7d868f1c";
const CHANGE_LABEL_HEIGHT = 16;
const LONG_LABEL = 10;
const FEWEST_FOR_A_POINT = 15;

const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;

// Return the median number of reviews among the periods that have any.
function typicalSize(line) {
  const sizes = line.records.filter(Boolean).sort((first, second) => first - second);
  return sizes[Math.floor(sizes.length / 2)];
}

// A period with a handful of reviews has a wild value, which would draw the eye. It keeps its band, and gets no point.
function plottedValues(line) {
  const fewest = Math.min(FEWEST_FOR_A_POINT, typicalSize(line) / 3);
  return line.value.map((value, index) => (line.flagged?.[index] || line.records[index] >= fewest ? value : null));
}

// Nor must its huge interval flatten the rest of the line. Only the axis of a rate, which has `events`, starts at 0.
function axisBounds(line) {
  const typical = typicalSize(line);
  const isTypical = (_, index) => line.records[index] >= typical;
  const points = plottedValues(line).filter((value) => value !== null);
  const highs = line.high.filter(isTypical);
  if (line.events) return { min: 0, max: Math.min(1, Math.max(...highs, ...points.map((rate) => 1.1 * rate))) };
  const values = [...points, ...line.low.filter(isTypical), ...highs, line.overall];
  const lowest = Math.min(...values);
  const highest = Math.max(...values);
  const margin = (highest - lowest || 1) / 10;
  return { min: lowest - margin, max: highest + margin };
}

// Return a plugin that shades the periods of a change, and marks the first with an upright line and the label.
function changeMarker({ first, last, label, isWorse }, times) {
  const draw = ({ ctx: context, chartArea: area, scales }) => {
    const x = scales.x.getPixelForValue(times[first]);
    context.save();
    context.fillStyle = CHANGED_SPAN_COLOUR;
    context.fillRect(x, area.top, scales.x.getPixelForValue(times[last]) - x, area.height);
    context.fillStyle = isWorse ? WORSE_COLOUR : BETTER_COLOUR;
    context.fillRect(x - 0.75, area.top, 1.5, area.height);
    context.font = "bold 11px system-ui, sans-serif";
    const width = context.measureText(label).width;
    context.fillText(label, Math.max(area.left, Math.min(x - width / 2, area.right - width)), area.top - 5);
    context.restore();
  };
  return { id: "change", beforeDatasetsDraw: draw };
}

function drawTrend(canvas, line) {
  const { days, labels } = data.trends;
  const format = line.isShare ? percent : (rating) => rating.toFixed(2);
  const times = days.map(([first]) => Date.parse(first));
  const series = (values) => values.map((y, index) => ({ x: times[index], y }));
  const plain = { pointRadius: 0, pointHoverRadius: 0, borderWidth: 0 };
  const middle = labels[0].length < LONG_LABEL ? [Math.floor((times.length - 1) / 2)] : [];
  const ticks = [...new Set([0, ...middle, times.length - 1])];
  const datasets = [
    {
      data: series(plottedValues(line)),
      borderColor: LINE_COLOUR,
      backgroundColor: LINE_COLOUR,
      borderWidth: 1.5,
      clip: 6,
      pointRadius: times.map((_, index) => (line.flagged?.[index] ? 5 : 1.5)),
    },
    { data: series(line.low), ...plain },
    { data: series(line.high), ...plain, fill: "-1", backgroundColor: BAND_COLOUR },
    { data: series(times.map(() => line.overall)), ...plain, borderColor: AXIS_COLOUR, borderWidth: 1, borderDash: [4, 4] },
  ];
  const describe = ({ dataIndex: index }) => {
    if (!line.records[index]) return "No reviews";
    const size = number(line.records[index]);
    return [
      `${format(line.value[index])} (${format(line.low[index])} to ${format(line.high[index])})`,
      line.events ? `${number(line.events[index])} of ${size} reviews` : `${size} rated reviews`,
    ];
  };
  const choose = (_, [point]) => {
    if (!point) return;
    const [from, to] = days[point.index];
    follow({ ...viewAt(line.view), from, to }, canvas);
  };
  new Chart(canvas, {
    type: "line",
    data: { datasets },
    plugins: line.change ? [changeMarker(line.change, times)] : [],
    options: {
      animation: false,
      layout: { padding: { top: CHANGE_LABEL_HEIGHT } },
      maintainAspectRatio: false,
      devicePixelRatio: Math.max(2, window.devicePixelRatio),
      interaction: { mode: "index", intersect: false },
      onClick: choose,
      scales: {
        x: {
          type: "linear",
          min: times[0],
          max: times.at(-1),
          grid: { display: false },
          afterBuildTicks: (axis) => (axis.ticks = ticks.map((index) => ({ value: times[index] }))),
          ticks: { color: AXIS_COLOUR, align: "inner", maxRotation: 0, callback: (time) => labels[times.indexOf(time)] },
        },
        y: {
          ...axisBounds(line),
          grid: { color: GRID_COLOUR },
          ticks: { color: AXIS_COLOUR, maxTicksLimit: line.events ? 5 : 8, includeBounds: false, callback: format },
        },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          displayColors: false,
          filter: (item) => item.datasetIndex === 1,
          callbacks: { title: ([item]) => labels[item?.dataIndex], label: describe },
        },
      },
    },
  });
}

document.querySelectorAll("canvas").forEach((canvas, index) => drawTrend(canvas, data.trends.lines[index]));
