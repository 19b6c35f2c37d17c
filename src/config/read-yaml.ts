import {
  Composer,
  type Document,
  type DocumentOptions,
  isAlias,
  isCollection,
  isPair,
  isScalar,
  Lexer,
  type LineCounter,
  Parser,
  type SchemaOptions,
} from 'yaml';

// The parser's time grows with the tokens of a text, and faster than that with its aliases. docs/configuration.md
// states these limits.
const MOST_TOKENS = 1_000_000;
const DEEPEST = 200;
const MOST_ALIASES = 2000;
const MOST_REPEATED = 200_000;
/** Text counts as one token for this many characters, and starting a document or following an alias as this many. */
const WEIGHT = 32;

/** YAML that would take too long to read. The message reads on from "it". */
export class TooMuchYaml extends Error {}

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
