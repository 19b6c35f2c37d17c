import { POLICY_FILE } from '../../config/policy.ts';
import type { AllLeftovers, ListedFind } from '../../leftovers/list.ts';
import type { ListedLeftover } from '../../leftovers/survey.ts';
import { adviceItem } from '../../render/advice.ts';
import { type Aims, aimed } from '../../render/choices.ts';
import {
  alert,
  bullets,
  type Document,
  type Inline,
  type ListItem,
  moment,
  paragraph,
  section,
  title,
} from '../../render/document.ts';
import { clearing, leftoverWarnings, stateText, TICK_IN_COMMENT, totalSize } from '../../render/leftovers.ts';
import { requestsFor, stuckGroups } from '../../render/scan.ts';
import { isPartial, type Scan, stuckIn } from '../../scan/types.ts';
import { KEPT } from '../../syntax/leftovers.ts';
import { digest } from '../../text/json.ts';
import { count, list, listOf, request, type Text, t, words } from '../../text/text.ts';

/** What the dashboard says of one cluster. A part that could not be read is absent. */
export interface ClusterState {
  name: string;
  scan?: Scan;
  leftovers?: AllLeftovers;
}

/** A daily scan warns three times before it releases kept data. */
const SOON = 3 * 86_400_000;
/** For all clusters together, so that each gets its share of an issue's body. */
const MOST_LINES = 30;

function partsOf({ leftovers: all }: ClusterState) {
  const recorded = all?.leftovers ?? [];
  const isDue = ({ state, keptUntil = '' }: ListedLeftover) =>
    state !== 'shared' && Date.parse(keptUntil) < Date.parse(all?.at ?? '') + SOON;
  return {
    left: [...(all?.found ?? []), ...recorded.filter(({ kind, state }) => kind !== KEPT || state === 'shared')],
    expiring: recorded.filter((one) => one.kind === KEPT && isDue(one)),
  };
}

export const hasFindings = (state: ClusterState): boolean =>
  [state.scan?.findings, state.scan?.hazards, ...Object.values(partsOf(state))].some((some) => some?.length);

/** Stands for what the dashboard tells. The cluster's own messages are left out, since they differ from scan to scan. */
export const fingerprint = (states: ClusterState[]): string =>
  digest(
    states.map((state) => {
      const { name, scan, leftovers } = state;
      return [
        name,
        scan && [
          isPartial(scan),
          scan.findings.map((finding) => [finding.cause.key, ...stuckIn({ findings: [finding] }).sort()].join()).sort(),
          scan.hazards.map(({ key, objects }) => [key, objects.length].join()).sort(),
        ],
        leftovers && [leftovers.unreadable.length, leftovers.unchecked.map(({ type }) => type).sort()],
        Object.values(partsOf(state)).map((some) =>
          some.map((one) => [one.id, stateText(one), one.size].flat().join()).sort(),
        ),
      ];
    }),
  );

/** It has dates and no ages, so that it stays true for as long as nothing changes. */
export function dashboardView(states: ClusterState[], aims: Aims): Document {
  const most = Math.max(2, Math.floor(MOST_LINES / states.length));
  return [
    ...paragraph(
      t`The scheduled scan keeps this issue up to date. To deal with something, post its command as a comment. To switch this issue off, put ${'dashboard: false'} in ${POLICY_FILE}.`,
    ),
    ...states.flatMap((state) => aimed(clusterView(state, most), aims(state.name))),
  ];
}

function clusterView(state: ClusterState, most: number): Document {
  const { name, scan, leftovers } = state;
  const { left, expiring } = partsOf(state);
  const [scanning, listing] = [request(['scan']), request(['leftovers'])];
  const some = (items: (ListItem | Inline)[], command: Text) =>
    items.length > most ? [...items.slice(0, most), t`${items.length - most} more: ${command}`] : items;
  const warnings = [
    ...(scan ? [] : [t`It could not be scanned, so what is stuck there is unknown. For the reason: ${scanning}`]),
    ...(scan && isPartial(scan) ? [t`Only part of it could be read, so more may be stuck: ${scanning}`] : []),
    ...(leftovers ? leftoverWarnings(leftovers) : [t`Its leftovers were not checked. For the reason: ${listing}`]),
  ];
  const stuck = stuckGroups(scan?.findings ?? []).map(({ targets, causes }) => {
    const which = listOf(targets, ({ title, since }) => (since ? t`${title} (since ${moment(since)})` : title));
    const why = list(
      causes.map(({ key }) => key),
      5,
    );
    return targets.length
      ? t`Held by ${why}: ${which}. Plan the fix: ${list(requestsFor(targets))}`
      : t`${why}: ${scanning}`;
  });
  const hazards = (scan?.hazards ?? []).map(({ summary, advice }) =>
    adviceItem({ ...advice, text: t`${summary} ${advice.text}` }),
  );
  const rescues = expiring.map(
    (one) =>
      t`${one.claim ?? one.identifier}${sizeOf(one)}, ${stateText(one)}. To bring it back: ${request(['restore', one.run])}`,
  );
  const commands = [
    ...(leftovers ? clearing(leftovers) : []),
    t`To keep one, and take it off the list: ${`${TICK_IN_COMMENT} ID`}`,
  ];
  return [
    ...title(t`${name}`),
    ...alert('warning', warnings),
    ...paragraph(hasFindings(state) || warnings.length ? [] : t`Nothing is stuck or left behind.`),
    ...section('Stuck', bullets(some(stuck, scanning))),
    ...section('Hazards: what will make the next deletion hang', bullets(some(hazards, scanning))),
    ...section('Kept data that expires soon', bullets(some(rescues, listing))),
    ...section(
      'Leftovers',
      left.length
        ? [
            ...paragraph(t`${count(left.length, 'leftover')}${totalSize(left)}:`),
            ...bullets([...some(left.map(leftoverLine), listing), ...commands]),
          ]
        : [],
    ),
  ];
}

const sizeOf = ({ size }: { size?: string }): Text => (size ? t` (${size})` : []);

const leftoverLine = (one: ListedLeftover | ListedFind): Text =>
  t`${one.id}: ${words(one.kind)} ${one.identifier}${sizeOf(one)}, ${stateText(one)}. ${'run' in one && one.note ? one.note : t`${one.text} ${one.note ?? []}`}`;
