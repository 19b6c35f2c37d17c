const HIDDEN = '[redacted]';

/** docs/safety.md lists these. Every repetition is bounded or unambiguous, so hostile text cannot make them slow. */
const patterns: [RegExp, string][] = [
  [/-----BEGIN [A-Z ]{0,40}-----[\s\S]*?(-----END [A-Z ]{0,40}-----|$)/g, HIDDEN],
  [/(:\/\/)[^\s/@]{1,512}@/g, `$1${HIDDEN}@`],
  [/\b(Bearer|Basic)\s+[\w.~+/=-]{8,}/gi, `$1 ${HIDDEN}`],
  [
    /((?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|signature|\bsig|authorization|(?:api|access|private|account|secret)[_-]?key)[\w-]{0,40}\\?["']?\s{0,4}[:=]\s{0,4})(?:\\?"[^"]*"?|'[^']*'?|[^\s,;&]+)/gi,
    `$1${HIDDEN}`,
  ],
  [/(--(?:password|token|secret)\s+)\S+/gi, `$1${HIDDEN}`],
  [/((?:Invalid|Unsupported|Duplicate) value: )(?:"(?:[^"\\]|\\.)*"?|[^:]+)/g, `$1${HIDDEN}`],
  [/eyJ[\w-]{8,}\.[\w-]+(?:\.[\w-]*)?/g, HIDDEN],
  [/(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|k8s-aws-v1\.|AIza)[\w.-]{10,}/g, HIDDEN],
  [/(?:AKIA|ASIA)[A-Z0-9]{16}/g, HIDDEN],
  [/[A-Za-z0-9+]{40,}[A-Za-z0-9+/]*={0,2}/g, HIDDEN],
];

/** Makes a status message, event or server error fit to show: one line, short, and without likely secrets. */
export function excerpt(message: string, length = 300): string {
  const redacted = patterns.reduce((text, [pattern, by]) => text.replace(pattern, by), message.slice(0, 8000));
  const line = redacted.replace(/\s+/g, ' ').trim();
  return line.length > length ? `${line.slice(0, length - 1)}…` : line;
}
