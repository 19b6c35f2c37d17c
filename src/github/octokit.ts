import { ProbotOctokit } from 'probot';
import { retrySafely } from './retry.ts';

/**
 * The Octokit class for hosts to give to Probot. The stock throttle spaces comments three seconds apart, and only this
 * function form of `defaults` turns it off.
 */
export const UnstickOctokit: typeof ProbotOctokit = ProbotOctokit.plugin(retrySafely).defaults((options: object) => ({
  ...options,
  throttle: { enabled: false },
  retry: { enabled: false },
}));
