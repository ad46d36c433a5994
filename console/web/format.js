const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export const count = (n) => Math.round(n).toLocaleString('en');
export const compact = (n) => brief.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  const value = n / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  const [size, unit] = [
    [86400, 'd'],
    [3600, 'h'],
    [60, 'min'],
  ].find(([size]) => seconds >= 2 * size) ?? [1, 's'];
  return `${Number((seconds / size).toFixed(1))} ${unit}`;
}

// Ages count from the server's clock, which the browser's need not match.
export const ago = (time, now) =>
  time ? `${duration(Math.max(0, Math.round((Date.parse(now) - Date.parse(time)) / 1000)))} ago` : '–';
export const moment = (time) => (time ? `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC` : '');
