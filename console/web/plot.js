import { el } from './dom.js';
import { compact, count, duration } from './format.js';

const width = 600;
const height = 100;

// ceiling rounds up to a number whose half is round too.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// plot draws points of [milliseconds, value] that end at now.
export function plot({ name, title, value, points, now, label = compact }) {
  const span = Math.max(1, Math.ceil((now - (points[0]?.[0] ?? now)) / 60_000 - 0.1)) * 60_000;
  const shown = points.filter(([time]) => now - time <= span);
  const top = ceiling(Math.max(2, ...shown.map(([, y]) => y)));
  const xOf = (time) => (width * Math.min(1, 1 - (now - time) / span)).toFixed(1);
  // The last step has no length, and draws a lone point as a dot.
  const line = [...shown, ...shown.slice(-1)]
    .map(([time, y]) => `${xOf(time)} ${(height * (1 - y / top)).toFixed(1)}`)
    .join('L');
  return el(
    'figure.plot',
    { 'data-plot': name },
    el('figcaption', el('span', title), el('b', value)),
    el(
      'div.scale',
      [top, top / 2, 0].map((y) => el('span', label(y))),
    ),
    el(
      'svg',
      {
        viewBox: `0 0 ${width} ${height}`,
        preserveAspectRatio: 'none',
        role: 'img',
        'aria-label': `${title} over time`,
      },
      el('path.rules', { d: `M0 0H${width}M0 ${height / 2}H${width}M0 ${height}H${width}` }),
      line && el('path.area', { d: `M${xOf(shown[0][0])} ${height}L${line}V${height}Z` }),
      line && el('path.line', { d: `M${line}` }),
    ),
    el('div.times', el('span', `${duration(span / 1000)} ago`), el('span', 'now')),
  );
}

// livePlots draws a pipeline's throughput, lag and freshness.
export function livePlots(pipeline) {
  const { samples } = pipeline;
  const last = samples.at(-1);
  const of = (name, title, value, label) =>
    plot({ name, title, value, label, now: last?.time ?? 0, points: samples.map((s) => [s.time, s[name]]) });
  return el(
    'div.plots',
    of('rate', 'Throughput', `${count(last?.rate ?? 0)} records/s`),
    of('lag', 'Lag', `${count(pipeline.lag)} records`),
    of('freshness', 'Freshness', duration(pipeline.freshness), duration),
  );
}
