import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, visit } from 'yaml';
import { z } from 'zod';
import { Problem } from '../text/problem.ts';
import { byteSize, type Text, t, words } from '../text/text.ts';
import { LARGEST_FILE } from './files.ts';
import { plainValue, readYaml, TooMuchYaml } from './read-yaml.ts';

type Path = PropertyKey[];

const SHOWN = 5;

/**
 * Parses YAML and checks it against a schema. Errors name the line and the field and never quote a value, since the
 * file may hold secrets. An empty file is an empty mapping.
 */
export function parseConfig<Schema extends z.ZodType>(
  text: string,
  schema: Schema,
  fileName: string,
  mostBytes = LARGEST_FILE,
  /** What people call the entry that a path leads into, where that is no secret. */
  entryAt?: (value: unknown, path: Path) => Text,
): z.output<Schema> {
  const lineCounter = new LineCounter();
  const at = (offset: number) => `line ${lineCounter.linePos(offset).line}`;
  const invalid = (reason: Text) => new Problem(t`${fileName} is not valid: ${reason}.`);

  const tooLarge = (reason: Text) => new Problem(t`${fileName} is too large to read: it ${reason}. Make it smaller.`);
  if (Buffer.byteLength(text) > mostBytes) throw tooLarge(t`has more than ${byteSize(mostBytes)}`);

  // Text copied from a web page or a chat has no-break spaces, which look like spaces and are not.
  const plain = text.replaceAll('\u00a0', ' ').replace(/\r\n?/g, '\n');
  let documents: Document.Parsed[];
  try {
    documents = readYaml(plain, { lineCounter, merge: true });
  } catch (error) {
    throw error instanceof TooMuchYaml ? tooLarge(words(error.message)) : error;
  }
  const [error] = documents.flatMap((each) => each.errors);
  if (error && /^\s*```/.test(plain)) throw invalid(t`it begins with a Markdown fence. Remove the lines of backticks`);
  if (error) throw invalid(words(`${at(error.pos[0])}: ${syntaxErrors[error.code] ?? 'this is not well-formed YAML'}`));
  const [document, extra] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (extra) throw invalid(words(`${at(extra.range[0])}: a second YAML document begins, and there can be only one`));
  const repeated = document && repeatedKey(document);
  if (repeated !== undefined) throw invalid(words(`${at(repeated)}: this key appears twice`));

  let value: unknown;
  try {
    value = (document && plainValue(document)) ?? {};
  } catch {
    throw invalid(words('an alias or merge key cannot be resolved; put quotes around a value that starts with *'));
  }
  const result = schema.safeParse(value, { error: explain });
  if (result.success) return result.data;

  const findings = result.error.issues.slice(0, SHOWN).flatMap((issue) => {
    const paths = issue.code === 'unrecognized_keys' ? issue.keys.map((key) => [...issue.path, key]) : [issue.path];
    return paths.slice(0, SHOWN).map((path) => {
      const field = path.length ? t`, ${z.core.toDotPath(path).slice(0, 120)}` : [];
      return t`${words(at(offsetOf(document, path)))}${field}${entryAt?.(value, path) ?? []}: ${words(issue.message)}`;
    });
  });
  throw invalid(findings.slice(0, SHOWN).flatMap((finding, index) => (index ? t`. At ${finding}` : finding)));
}

/** Where a mapping has a key for the second time. The later value would win silently. */
function repeatedKey(document: Document): number | undefined {
  let offset: number | undefined;
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      const again = items.find(({ key }) => isScalar(key) && seen.size === seen.add(key.value).size)?.key;
      offset = isNode(again) ? again.range?.[0] : undefined;
      return again ? visit.BREAK : undefined;
    },
  });
  return offset;
}

/** The parser's own messages can quote the source. */
const syntaxErrors: Record<string, string> = {
  BAD_ALIAS: 'put quotes around a value that starts with * or &',
  BAD_INDENT: 'the indentation is uneven, or a bracket is not closed',
  BAD_SCALAR_START: 'put quotes around a value that starts with a sign such as @',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is uneven, or a value with a colon in it needs quotes',
  MISSING_CHAR: 'a quote, bracket, comma or colon is missing',
  TAB_AS_INDENT: 'indent with spaces, not tabs',
};

const typeNames: Record<string, string> = {
  array: 'a list, such as [a, b]',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a number',
  object: 'a mapping of keys to values',
  record: 'a mapping of names to values',
  string: 'text',
};

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys': {
      const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
      return `unknown setting (known here: ${known.join(', ')})`;
    }
    case 'invalid_type':
      if (issue.input === null) return 'this has no value; give it one or leave it out';
      return issue.input === undefined ? 'this is required' : `expected ${typeNames[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `expected ${issue.values.join(' or ')}`;
    case 'invalid_key':
      return issue.issues[0]?.message;
    default:
      return undefined;
  }
}

/** Where the field is written or, when it is missing, the nearest thing around it. */
function offsetOf(document: Document | undefined, path: Path): number {
  if (!document || !path.length) return document?.contents?.range?.[0] ?? 0;
  const outer = path.slice(0, -1);
  const parent = document.getIn(outer, true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => String(key) === path.at(-1))?.key
    : isSeq(parent) && parent.items[Number(path.at(-1))];
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, outer);
}
