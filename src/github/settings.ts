import type { OperatorConfig } from '../config/operator.ts';
import type { Environment } from '../environment.ts';

export interface Settings {
  config: OperatorConfig;
  env: Environment;
  /** Signs the state in comments. Changing it voids the plans that await approval. */
  signingKey: string;
  /** An Action's token cannot read teams. */
  host: 'app' | 'action';
  /** Stops runs cleanly. They still report. */
  signal?: AbortSignal;
  /** When the host will kill this process, on the scale of `Date.now()`. A run ends early enough to report. */
  deadline?: () => number;
}
