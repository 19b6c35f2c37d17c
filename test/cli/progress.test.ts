import { expect, test, vi } from 'vitest';
import { liveProgress } from '../../src/cli/prompts.ts';

test('a log names each activity once, and the present one again after a quiet minute', () => {
  vi.useFakeTimers();
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const progress = liveProgress();
  for (let round = 0; round < 130; round++) {
    for (const activity of ['inspecting', 'waiting']) progress.update({ activity: [activity] });
    vi.advanceTimersByTime(500);
  }
  progress.stop();
  const lines = write.mock.calls.map(([line]) => line.replace(/^\[.*\] /, ''));
  write.mockRestore();
  vi.useRealTimers();
  expect(lines).toEqual(['inspecting\n', 'waiting\n', 'waiting\n']);
});
