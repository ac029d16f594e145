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

const median = (values) => [...values].sort((first, second) => first - second)[Math.floor(values.length / 2)];

// A period with a handful of reviews has a wild rate, which would draw the eye. It keeps its band, and gets no point.
function plottedRates(line, records) {
  const fewest = Math.min(FEWEST_FOR_A_POINT, median(records) / 3);
  return line.rate.map((rate, index) => (line.flagged[index] || records[index] >= fewest ? rate : null));
}

// Nor must its huge interval flatten the rest of the line.
function axisTop(line, records) {
  const typical = median(records);
  const tops = line.high.filter((_, index) => records[index] >= typical);
  return Math.min(1, Math.max(...tops, ...plottedRates(line, records).map((rate) => 1.1 * rate)));
}

// Return a plugin that marks a change with an upright line and its date. A lasting one is also shaded from there on.
function changeMarker({ day, label, lasting, higher }) {
  const draw = ({ ctx: context, chartArea: area, scales }) => {
    const x = Math.max(area.left, scales.x.getPixelForValue(Date.parse(day)));
    const colour = higher ? WORSE_COLOUR : BETTER_COLOUR;
    const text = `${higher ? "▲" : "▼"} ${lasting ? "from " : ""}${label}`;
    context.save();
    context.fillStyle = CHANGED_SPAN_COLOUR;
    if (lasting) context.fillRect(x, area.top, area.right - x, area.height);
    context.fillStyle = colour;
    context.fillRect(x - 0.75, area.top, 1.5, area.height);
    context.font = "bold 11px system-ui, sans-serif";
    const width = context.measureText(text).width;
    context.fillText(text, Math.max(area.left, Math.min(x - width / 2, area.right - width)), area.top - 5);
    context.restore();
  };
  return { id: "change", beforeDatasetsDraw: draw };
}

function drawTrend(canvas) {
  const { days, labels, records, lines } = data.trends;
  const line = lines[canvas.dataset.category];
  const times = days.map(([first]) => Date.parse(first));
  const series = (values) => values.map((y, index) => ({ x: times[index], y }));
  const plain = { pointRadius: 0, pointHoverRadius: 0, borderWidth: 0 };
  const middle = labels[0].length < LONG_LABEL ? [Math.floor((times.length - 1) / 2)] : [];
  const ticks = [...new Set([0, ...middle, times.length - 1])];
  const datasets = [
    {
      data: series(plottedRates(line, records)),
      borderColor: LINE_COLOUR,
      backgroundColor: LINE_COLOUR,
      borderWidth: 1.5,
      clip: 6,
      pointRadius: line.flagged.map((flagged) => (flagged ? 5 : 1.5)),
    },
    { data: series(line.low), ...plain },
    { data: series(line.high), ...plain, fill: "-1", backgroundColor: BAND_COLOUR },
    { data: series(times.map(() => line.overall)), ...plain, borderColor: AXIS_COLOUR, borderWidth: 1, borderDash: [4, 4] },
  ];
  const describe = ({ dataIndex: index }) => [
    `${percent(line.rate[index])} (${percent(line.low[index])} to ${percent(line.high[index])})`,
    `${number(line.events[index])} of ${number(records[index])} reviews`,
  ];
  const choose = (_, [point]) => {
    if (!point) return;
    const [from, to] = days[point.index];
    follow({ ...viewAt(line.view), from, to }, canvas);
  };
  new Chart(canvas, {
    type: "line",
    data: { datasets },
    plugins: line.change ? [changeMarker(line.change)] : [],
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
          min: 0,
          max: axisTop(line, records),
          grid: { color: GRID_COLOUR },
          ticks: { color: AXIS_COLOUR, maxTicksLimit: 5, includeBounds: false, callback: percent },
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

document.querySelectorAll("canvas[data-category]").forEach(drawTrend);
