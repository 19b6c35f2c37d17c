export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Runs the contenders in turn, several times over, and gives each one's median. */
export async function contest(runs, ...contenders) {
  const times = contenders.map(() => []);
  for (let run = 0; run < runs; run++) {
    for (const [index, contender] of contenders.entries()) times[index].push(await contender(run));
  }
  return times.map(median);
}

export const seconds = (value) =>
  `${value < 0.1 ? value.toFixed(3) : value < 10 ? value.toFixed(2) : value.toFixed(1)} s`;

const verdict = (met) => (met ? 'met' : '**missed**');

export const faster = (job, ours, theirs, rival, goal) => [
  job,
  seconds(ours),
  `${rival}: ${seconds(theirs)}`,
  `${(theirs / ours).toFixed(1)}x faster`,
  `${goal}x: ${verdict(theirs / ours >= goal)}`,
];

export const within = (job, ours, base, rival, goal) => [
  job,
  seconds(ours),
  `${rival}: ${seconds(base)}`,
  `${(ours / base).toFixed(1)}x as long`,
  `${goal}x: ${verdict(ours / base <= goal)}`,
];

export function scaling(job, large, small) {
  const [name, time, base, ratio] = within(job, large.seconds, small.seconds, '1,000', 12);
  const met = large.seconds / small.seconds <= 12 && large.megabytes < 256;
  return [name, `${time}, ${Math.round(large.megabytes)} MB`, base, ratio, `12x, 256 MB: ${verdict(met)}`];
}

export const alone = (job, ours, remark = '') => [job, seconds(ours), remark, '', ''];
