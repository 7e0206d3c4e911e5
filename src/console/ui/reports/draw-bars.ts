import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  Legend,
  LinearScale,
  Tooltip,
} from "chart.js";

Chart.register(BarController, BarElement, CategoryScale, LinearScale, Legend, Tooltip);

// These can be read on the light page and on the dark one.
const COLOURS = ["#6d70f2", "#14a89a", "#d98a1f", "#d9568c", "#4aa3df", "#7d8091"];
Chart.defaults.color = "#7d8091";
Chart.defaults.borderColor = "#7d80912b";

export interface Bars {
  labels: string[];
  /** These are stacked. */
  series: [name: string, values: number[]][];
  format(value: number): string;
  sideways?: boolean;
  /** By default, a single series has none. */
  legend?: boolean;
}

export function drawBars(canvas: HTMLCanvasElement, bars: Bars): { destroy(): void } {
  const { labels, series, format, sideways, legend = series.length > 1 } = bars;
  const datasets = series.map(([label, data], index) => ({
    label,
    data,
    backgroundColor: COLOURS[index],
    maxBarThickness: 28,
  }));
  const names = {
    stacked: true,
    grid: { display: false },
    ticks: { maxRotation: 0, autoSkipPadding: sideways ? 0 : 16 },
  };
  const values = {
    stacked: true,
    ticks: { maxTicksLimit: 5, callback: (value: string | number) => format(Number(value)) },
  };
  return new Chart(canvas, {
    type: "bar",
    data: { labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: sideways ? "y" : "x",
      scales: sideways ? { x: values, y: names } : { x: names, y: values },
      plugins: {
        legend: { display: legend, align: "end", labels: { boxWidth: 12 } },
        tooltip: {
          callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${format(Number(raw))}` },
        },
      },
    },
  });
}
