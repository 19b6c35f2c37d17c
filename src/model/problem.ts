import { flatten, type Text } from './text.ts';

/** An expected failure whose text names the cause and what to do next. Any other error is a bug. */
export class Problem extends Error {
  readonly text: Text;
  /** `usage`: the request itself is wrong. `failure`: the request is fine and something else is not. */
  readonly kind: 'usage' | 'failure';

  constructor(text: Text, kind: 'usage' | 'failure' = 'failure') {
    super(flatten(text));
    this.text = text;
    this.kind = kind;
  }
}
