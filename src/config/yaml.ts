import {
  Composer,
  type Document,
  type DocumentOptions,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type SchemaOptions,
  visit,
} from 'yaml';
import { z } from 'zod';
import { LARGEST_FILE } from '../environment.ts';
import { byteSize, Problem, type Text, t, words } from '../text/text.ts';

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

// The parser's time grows with the tokens of a text, and faster than that with its aliases. docs/configuration.md
// states these limits.
const MOST_TOKENS = 1_000_000;
const DEEPEST = 200;
const MOST_ALIASES = 2000;
const MOST_REPEATED = 200_000;
/** Text counts as one token for this many characters, and starting a document or following an alias as this many. */
const WEIGHT = 32;

/** YAML that would take too long to read. The message reads on from "it". */
class TooMuchYaml extends Error {}

/** Tokens that many texts share, such as the files of one pull request. It is spent once it is below zero. */
export interface Allowance {
  tokens: number;
}

export const newAllowance = (): Allowance => ({ tokens: 4_000_000 });

type Options = DocumentOptions & SchemaOptions & { lineCounter?: LineCounter };

/** Parses YAML in bounded time. Repeated keys are let through, and `!!omap` is not resolved: both checks are quadratic. */
export function readYaml(text: string, options: Options, allowance = newAllowance()): Document.Parsed[] {
  const floor = Math.max(0, allowance.tokens - MOST_TOKENS);
  function spend(tokens: number) {
    allowance.tokens -= tokens;
    if (allowance.tokens < floor) throw new TooMuchYaml(`has more than ${MOST_TOKENS.toLocaleString('en-US')} tokens`);
  }
  function* syntax() {
    const parser = new Parser(options.lineCounter?.addNewLine);
    options.lineCounter?.addNewLine(0);
    for (const lexeme of new Lexer().lex(text)) {
      spend(lexeme === '---' ? WEIGHT : 1);
      if (parser.stack.length > DEEPEST) throw new TooMuchYaml(`is nested more than ${DEEPEST} levels deep`);
      yield* parser.next(lexeme);
    }
    yield* parser.end();
  }
  spend(WEIGHT + text.length / WEIGHT);
  const composer = new Composer({ ...options, uniqueKeys: false, resolveKnownTags: false, logLevel: 'silent' });
  // Each syntax error is an Error, and a text can hold little else. Their stack traces would be most of the work.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    const documents = [...composer.compose(syntax())];
    for (const document of documents) spend(repeatedIn(document));
    return documents;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** A document's value. `readYaml` has weighed its aliases, which the parser does by reading the document for each. */
export const plainValue = (document: Document): unknown => document.toJS({ maxAliasCount: -1 });

/** How much a document's aliases add to it. */
function repeatedIn({ contents }: Document): number {
  const anchors = new Map<string, number>();
  let [aliases, repeated] = [0, 0];
  function weigh(node: unknown, inKeys = 0): number {
    // A key that is a collection is turned into text, and each level escapes the one inside it once more.
    if (inKeys > 4) throw new TooMuchYaml('has keys nested in keys');
    if (isPair(node)) return weigh(node.key, inKeys + 1) + weigh(node.value, inKeys);
    if (isAlias(node)) {
      const weight = WEIGHT + (anchors.get(node.source) ?? 0);
      repeated += weight;
      if (++aliases > MOST_ALIASES || repeated > MOST_REPEATED)
        throw new TooMuchYaml('repeats too much through aliases');
      return weight;
    }
    if (!isCollection(node) && !isScalar(node)) return 0;
    // An alias inside its own anchor never ends.
    if (node.anchor) anchors.set(node.anchor, Infinity);
    const inside = isScalar(node)
      ? (node.source?.length ?? 0) / WEIGHT
      : node.items.reduce((sum: number, item) => sum + weigh(item, inKeys), 0);
    if (node.anchor) anchors.set(node.anchor, 1 + inside);
    return 1 + inside;
  }
  weigh(contents);
  return repeated;
}
