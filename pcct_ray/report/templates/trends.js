// The trend lines, drawn by Chart.js. This follows reviews.js in the same script, and uses its data and its drill-down.

const LINE_COLOUR = "#dd6b33";
const BAND_COLOUR = "#dd6b3328";
const AXIS_COLOUR = "#7d868f";
const GRID_COLOUR = "#7d868f30";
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

function drawTrend(canvas) {
  const { rows, starts, labels, records, lines } = data.trends;
  const { category } = canvas.dataset;
  const line = lines[category];
  const times = starts.map(Date.parse);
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
    const row = rows[point.index];
    const period = `${reviews[0].codes.length - 1}:${row}:${row}`;
    drillDown({ category, sentiment: data.measured, period, count: line.events[point.index] }, canvas);
  };
  new Chart(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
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
