const units: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const part = /(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?/g;

/** Milliseconds in `90s`, `5m` or `1h30m`. A number other than 0 needs its unit, or the result is undefined. */
export function parseDuration(text: string): number | undefined {
  const spelled = text.trim().toLowerCase();
  if (spelled === '0') return 0;
  if (!spelled || spelled.length > 64 || spelled.replace(part, '')) return undefined;
  const parts = [...spelled.matchAll(part)].map(([, amount, unit = '']) => Number(amount) * (units[unit] ?? 0));
  const total = Math.round(parts.reduce((sum, each) => sum + each));
  return Number.isSafeInteger(total) ? total : undefined;
}
