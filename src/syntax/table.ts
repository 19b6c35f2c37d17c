import leven from 'leven';
import { commandLine, Problem, type Text } from '../text/text.ts';
import { Consent } from './consent.ts';

// Every flag and terminal command. The parser, the help and the test of the docs all read this table.

interface Flag {
  short?: string;
  /** The placeholder of its value. A flag without one is a switch. */
  value?: string;
  help: string;
}

const flagTable = {
  namespace: { short: 'n', value: 'NS', help: 'The namespace of the target' },
  all: { help: 'Every object of the type that is already being deleted' },
  selector: { short: 'l', value: 'SELECTOR', help: 'Those with these labels that are already being deleted' },
  'older-than': { value: 'DURATION', help: 'With -l: also live objects that were created longer ago than this' },
  'keep-data': {
    value: 'DURATION',
    help: 'Keep volumes and snapshots for this long, so that restore brings them back',
  },
  found: { help: 'With leftovers KIND: also those that no run of unstick has left' },
  'no-hooks': { help: 'Helm: skip the delete hooks' },
  'keep-history': { help: 'Helm: keep the release records, marked uninstalled' },
  'tiller-namespace': { value: 'NS', help: 'Helm 2: where Tiller kept its records. With it, -n may be left out' },
  unlock: { help: 'Helm: only mark a stale pending revision failed, so that upgrades work again' },
  purge: { help: 'With backup ID: delete that backup from the cluster, for good' },
  delete: { help: 'Consent to begin a deletion that nobody had begun' },
  repair: { help: 'Consent to restart a controller, or to start one that is scaled to zero' },
  force: { help: 'Consent to override what may still be working, or be there on purpose' },
  etcd: { help: 'Consent to delete the etcd keys that the plan names' },
  skip: { value: 'STEP', help: 'Leave out a step, by number; repeat it or use commas' },
  yes: { short: 'y', help: 'Do not ask, and go on through follow-up plans while they make progress' },
  timeout: {
    value: 'DURATION',
    help: 'How long to go on before giving up (default 10m for a run, 1m for each of several clusters)',
  },
  'backup-to': { value: 'FILE', help: 'Keep the backup in this local file instead of the cluster' },
  base: { value: 'REF', help: 'The branch that this checkout will be merged into, such as origin/main' },
  before: { value: 'FILE', help: 'In place of --base: the manifests that another tool rendered from the base' },
  after: { value: 'FILE', help: 'And those that it rendered from the change' },
  output: { short: 'o', value: 'FORMAT', help: 'text (default), json or markdown' },
  details: { help: 'Show the whole inventory, and name every object of every step' },
  kubeconfig: { value: 'FILE', help: 'The kubeconfig (default $KUBECONFIG, then ~/.kube/config)' },
  context: { value: 'NAME', help: 'The kubeconfig context (default: the current one)' },
  'all-contexts': { help: 'Every context of the kubeconfig, at once' },
  'all-clusters': { help: 'Every cluster named in UNSTICK_CONFIG, at once' },
  'exit-code': { help: 'Exit with 3 if something is stuck, and never with 0 if a cluster could not be read' },
  'stuck-after': { value: 'DURATION', help: 'How old a deletion must be to count as stuck (default 5m)' },
  'allow-kube-system': { help: 'Lift the protection of objects in kube-system' },
  cluster: { value: 'NAME', help: 'A cluster named in UNSTICK_CONFIG' },
  since: { value: 'DATE', help: 'Only from this date (2026-03-01) or this long ago (7d)' },
  by: { value: 'LOGIN', help: 'Only what this person asked for or approved' },
  tick: { value: 'ID', help: 'Take a leftover off the list; repeat it or use commas' },
  repo: { value: 'OWNER/NAME', help: 'The GitHub repository that holds the incidents' },
  'open-issues': { help: 'Open one incident in --repo for each root cause' },
  'read-only': { help: 'For a trial that plans and never changes anything' },
  'no-secrets': { help: 'With --read-only: rights that read no Secret' },
  namespaces: { value: 'PATTERN', help: "Rights that change only these namespaces, such as 'shop-pr-*'; use commas" },
  rbac: { help: 'Write nothing and print only the RBAC manifests, for kubectl apply' },
  'github-oidc': { help: "Store no credential: the cluster trusts the Actions job's own token" },
  fix: { help: 'Put back whatever a run that died had borrowed' },
  help: { short: 'h', help: 'Show the help of the command' },
} satisfies Record<string, Flag>;

export type FlagName = keyof typeof flagTable;
export const flags: Record<FlagName, Flag> = flagTable;

export interface CommandSpec {
  /** What follows the program's name. Without `TARGET`, the command takes as many words as this shows. */
  usage: string;
  summary: string;
  flags?: FlagName[];
  examples?: string[];
}

const helmFlags: FlagName[] = ['no-hooks', 'keep-history', 'tiller-namespace', 'unlock'];
export const consentFlags = Consent.options;
export const targetFlags: FlagName[] = [
  'namespace',
  'all',
  'selector',
  'older-than',
  'keep-data',
  'found',
  'purge',
  ...helmFlags,
];
export const approvalFlagNames: FlagName[] = [...consentFlags, 'skip'];
const rules: FlagName[] = ['stuck-after', 'allow-kube-system'];
const connection: FlagName[] = ['kubeconfig', 'context'];
const fleet: FlagName[] = ['all-contexts', 'all-clusters', 'timeout'];

export const targetForms = [
  { usage: 'ns NAME…', summary: 'Namespaces: live, Terminating, or gone with objects stranded' },
  { usage: 'TYPE NAME… [-n NS]', summary: 'Any type, spelled as kubectl accepts it; also TYPE/NAME' },
  { usage: 'TYPE --all', summary: 'Whatever of that type is already being deleted; also -l SELECTOR' },
  { usage: 'TYPE -l SELECTOR --older-than 7d', summary: 'Live objects too, by age. It needs --delete' },
  { usage: 'helm NAME -n NS', summary: 'A Helm 2, 3 or 4 release' },
  { usage: 'leftovers KIND', summary: 'All unused leftovers of a kind, such as volume or kept' },
  { usage: 'restore ID [-n NS]', summary: 'Undo: bring back what the deletion with this plan id took' },
  { usage: 'backup ID --purge', summary: 'Delete the backup of the run with this plan id' },
];

export const terminalCommands = {
  plan: {
    usage: 'plan TARGET',
    summary: 'Say why a deletion is stuck and what would finish it. Changes nothing',
    flags: [...targetFlags, 'details', 'output', ...rules, ...connection],
    examples: ['plan ns payments', 'plan pvc data -n shop -o json', 'plan helm web -n shop --no-hooks'],
  },
  apply: {
    usage: 'apply TARGET',
    summary: 'Show the plan, ask, back up, run it and verify',
    flags: [
      ...targetFlags,
      ...approvalFlagNames,
      'yes',
      'timeout',
      'backup-to',
      'details',
      'output',
      ...rules,
      ...connection,
    ],
    examples: ['apply ns payments', 'apply ns -l preview=true --yes', 'apply blade cpu-load --force'],
  },
  restore: {
    usage: 'restore ID',
    summary: 'Bring back what a deletion took: show the plan, ask, create and verify. Also takes a --backup-to file',
    flags: [
      'namespace',
      'delete',
      'force',
      'skip',
      'yes',
      'timeout',
      'details',
      'output',
      'allow-kube-system',
      ...connection,
    ],
    examples: ['restore 7f3a9c21', 'restore 7f3a9c21 -n payments --yes', 'restore payments.backup'],
  },
  check: {
    usage: 'check [PATH…]',
    summary: 'Say what merging this checkout will delete, by rendering both sides. Changes nothing',
    flags: ['base', 'before', 'after', 'namespace', 'cluster', 'output', ...rules, ...connection],
    examples: ['check clusters/production --base origin/main', 'check --before old.yaml --after new.yaml -n shop'],
  },
  scan: {
    usage: 'scan',
    summary: 'List everything that is stuck, by root cause, and what will make the next deletion hang',
    flags: ['output', 'exit-code', 'stuck-after', ...connection, ...fleet, 'open-issues', 'repo', 'cluster'],
    examples: [
      'scan',
      'scan --all-contexts --exit-code',
      'scan --context staging -o json',
      'scan --open-issues --repo acme/platform',
    ],
  },
  history: {
    usage: 'history [TARGET]',
    summary: "List the cluster's runs, or with --repo the incidents",
    flags: ['namespace', 'all', 'by', 'since', 'output', ...connection, ...fleet, 'repo', 'cluster'],
    examples: [
      'history',
      'history ns payments --since 30d',
      'history --by alice',
      'history --repo acme/platform -o json',
    ],
  },
  leftovers: {
    usage: 'leftovers',
    summary: 'List what deletions left behind, whoever made them',
    flags: ['since', 'tick', 'output', ...connection, ...fleet],
    examples: ['leftovers', 'leftovers --all-contexts', 'leftovers --since 30d -o json', 'leftovers --tick 5c0e81d7'],
  },
  backup: {
    usage: 'backup ID',
    summary: 'Print the manifests that a run saved, ready for kubectl apply. Also takes a --backup-to file',
    flags: ['purge', 'force', 'yes', 'output', ...connection],
    examples: ['backup 7f3a9c21', 'backup payments.backup', 'backup 7f3a9c21 --purge'],
  },
  init: {
    usage: 'init',
    summary: "Write this repository's workflow, issue form and policy, and print the RBAC",
    flags: ['read-only', 'no-secrets', 'namespaces', 'rbac', 'github-oidc', 'repo', ...connection],
    examples: ['init', 'init --read-only', 'init --rbac', "init --rbac --namespaces 'shop-pr-*'"],
  },
  doctor: {
    usage: 'doctor',
    summary: 'Check the configuration, clusters and App, and say how to fix each finding',
    flags: ['fix', 'read-only', 'cluster', ...connection],
    examples: ['doctor', 'doctor --fix --context staging'],
  },
  serve: { usage: 'serve', summary: 'Run the GitHub App as a server', examples: ['serve'] },
  help: { usage: 'help [COMMAND]', summary: 'Show flags and examples', examples: ['help apply'] },
  version: { usage: 'version', summary: 'Print the version', examples: ['version'] },
} satisfies Record<string, CommandSpec>;
export type TerminalCommandName = keyof typeof terminalCommands;

export const usage = (text: Text): Problem => new Problem(text, 'usage');

/** What someone typed, short enough to repeat in a reply. */
export const typed = (word: string): string => (word.length > 60 ? `${word.slice(0, 59)}…` : word);

/** A corrected command. One that cannot be shown as it is loses its names, since a changed name could be another object's. */
export function retyped(words: string[]): string {
  const line = commandLine(words);
  return line.length <= 200 && !/[^ -~]|`| {2}/.test(line) ? line : `${typed(commandLine(words.slice(0, 2)))} …`;
}

/** The candidate that a word is most likely a typo of, if any is within `limit` edits. */
export function nearest(word: string, candidates: readonly string[], limit = 2): string | undefined {
  const near = candidates
    .filter(({ length }) => Math.abs(length - word.length) <= limit)
    .map((candidate) => ({ candidate, distance: leven(word, candidate) }));
  return near.filter(({ distance }) => distance <= limit).sort((a, b) => a.distance - b.distance)[0]?.candidate;
}
