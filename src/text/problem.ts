import { flatten, type Text } from './text.ts';

/** An expected failure whose text names the cause and what to do next. Any other error is a bug. */
export class Problem extends Error {
  readonly text: Text;
  /** `usage`: the request itself is wrong. `unreadable`: a read failed. `failure`: something else is wrong. */
  readonly kind: 'usage' | 'unreadable' | 'failure';

  constructor(text: Text, kind: Problem['kind'] = 'failure') {
    super(flatten(text));
    this.text = text;
    this.kind = kind;
  }
}

/** For `catch`: an expected failure becomes a value, and a bug goes on being thrown. */
export function expected(error: unknown): Problem {
  if (error instanceof Problem) return error;
  throw error;
}
