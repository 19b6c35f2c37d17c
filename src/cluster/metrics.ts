/** The largest sample that any of these gauges has in a page of Prometheus metrics. */
export function gauge(page: string, ...names: string[]): number | undefined {
  const samples = page.matchAll(new RegExp(`^(?:${names.join('|')})(?:\\{[^}\\n]*\\})? (\\S+)`, 'gm'));
  const largest = [...samples].reduce((most, [, value]) => Math.max(most, Number(value) || 0), 0);
  return largest > 0 ? largest : undefined;
}
