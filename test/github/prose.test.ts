import { expect, test } from 'vitest';
import { prose } from '../../src/github/prose.ts';

test.for([
  ['a\r\n```yaml\r\nb\r\n```\r\nc', ['a', 'c']],
  ['````\n```\nb\n````\nc', ['c']],
  ['~~~\n```\nb\n~~~\n```\nd\n```', []],
  ['- a\n    ```\n    b\n    ```\n- c', ['- a', '- c']],
  ['```a``` b\nc\n```\nd\n```', ['```a``` b', 'c']],
  ['a\n  ~~~~\nb\n~~~', ['a'], '~~~~'],
  ['```\n``` not the end', [], '```'],
  ['a\n```', ['a'], '```'],
])('the prose of %j', ([body, lines, unclosed]) => expect(prose(body)).toEqual({ lines, unclosed }));
