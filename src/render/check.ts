import type { z } from 'zod';
import type { Forecast } from '../check/forecast.ts';
import { count, type Text, t } from '../text/text.ts';
import { causeItem, leftoverItems } from './advice.ts';
import { alert, bullets, capitalised, code, type Document, numbered, paragraph, section } from './document.ts';
import { causeJson, clusterJson, headed, objectJson, type Say, todoJson } from './json/common.ts';
import { effectsJson } from './json/plan.ts';
import type { CheckJson } from './json/schemas/check.ts';

/** What a check says. `isClear`: it is proven that nothing will hang, leak or lose data. */
export interface Report {
  isClear: boolean;
  title: Text;
  /** The first screen. */
  summary: Document;
  details?: Document;
}

const MOST_ITEMS = 50;
const MOST_LINES = 12;

function some(items: Parameters<typeof bullets>[0]): Document {
  const rest = items.length > MOST_ITEMS ? [t`and ${items.length - MOST_ITEMS} more`] : [];
  return bullets([...items.slice(0, MOST_ITEMS), ...rest]);
}

/** `quotesRenderers` is for a terminal alone. */
export function checkReport(forecast: Forecast, quotesRenderers = false): Report {
  const { abandoned, hangs, order, impact, doubts, cluster } = forecast;
  const objects = impact.objects.length;
  const nothing = doubts.length ? t`unstick cannot tell what merging deletes` : t`Merging deletes nothing`;
  const deletes = t`${objects ? t`Merging deletes ${count(objects, 'object')}` : nothing} on ${cluster.name}`;
  const hanging = [
    ...abandoned.map(({ headline, details }) => ({ text: t`${headline}.`, blocks: bullets(details) })),
    ...hangs.map((cause) => causeItem(cause, false)),
  ];
  const safeOrder = [
    ...numbered(order.slice(0, MOST_ITEMS).map(capitalised)),
    ...paragraph(order.length > MOST_ITEMS ? t`${order.length - MOST_ITEMS} more steps follow.` : []),
    ...paragraph(
      t`A merge keeps to no order. To keep to this one, do the earlier steps first, by hand or in a pull request of their own.`,
    ),
  ];
  const undetermined = doubts.map(({ text, output = '' }) => ({
    text,
    blocks: code(quotesRenderers ? output.split('\n').filter(Boolean).slice(0, MOST_LINES) : []),
  }));
  const [worst, concern] = [forecast.losses[0] ?? abandoned[0]?.headline, concernOf(forecast)];
  const isClear = !worst && !concern;
  const verdict = concern && (objects || !doubts.length) ? t`${deletes}, and ${concern}` : deletes;
  const leftovers = (isLeak: boolean) => leftoverItems(forecast.leaks.filter(({ followUp }) => followUp === isLeak));
  const losses = forecast.losses.map((loss) => t`${loss}.`);
  const more = losses.length > 1 ? t` More is lost for good: read on.` : [];
  return {
    isClear,
    title: worst ?? verdict,
    summary: [
      ...alert('caution', losses.slice(0, 1)),
      ...paragraph(t`${verdict}.${isClear && objects ? t` Nothing will hang, leak or lose data.` : []}${more}`),
    ],
    details: [
      ...section('What is lost for good', bullets(losses.length > 1 ? losses : [])),
      ...section('Warnings', bullets(forecast.warnings.slice(0, 10))),
      ...section('What will hang', some(hanging)),
      ...section('What is destroyed', some(forecast.destroyed)),
      ...section('What will leak', some(leftovers(true))),
      ...section('What stays', some(leftovers(false))),
      ...section('Undetermined', some(undetermined)),
      ...section('The safe order', order.length > 1 && hanging.length ? safeOrder : []),
    ],
  };
}

/** It reads on from "and". Undefined when there is nothing to warn of. */
function concernOf({ hangs, leaks, warnings, doubts, impact }: Forecast): Text | undefined {
  if (hangs.length) return t`something will hang`;
  if (leaks.some(({ followUp }) => followUp)) return t`something will leak`;
  if (doubts.length) return t`some of the change is undetermined`;
  if (!impact.complete && warnings.length) return t`unstick cannot vouch for the rest`;
  return warnings.length ? t`there is a warning` : undefined;
}

export const checkJson = (forecast: Forecast, { isClear, title }: Report, say: Say): z.infer<typeof CheckJson> => ({
  ...headed('check'),
  cluster: clusterJson(forecast.cluster),
  clear: isClear,
  title: say(title),
  removals: forecast.removals.map(({ item, fate, by }) => ({
    object: objectJson({ ...item, kind: item.type.kind }),
    by: by && objectJson({ ...by, kind: by.type.kind }),
    fate: fate.is,
    why: fate.is === 'pruned' ? undefined : say(fate.why),
  })),
  effects: effectsJson(forecast.impact, say),
  hangs: forecast.hangs.map((cause) => causeJson(cause, say)),
  leaks: forecast.leaks.map((leak) => todoJson(leak, say)),
  warnings: forecast.warnings.map(say),
  undetermined: forecast.doubts.map(({ text }) => say(text)),
});
