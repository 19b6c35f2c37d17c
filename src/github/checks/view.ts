import type { Forecast } from '../../check/forecast.ts';
import { causeItem, firstFew, leftoverItems } from '../../render/advice.ts';
import { alert, bullets, capitalised, type Document, numbered, paragraph, section } from '../../render/document.ts';
import { count, type Text, t } from '../../text/text.ts';

/** What a check run says. No conclusion of unstick's can block a merge. */
export interface Report {
  conclusion: 'success' | 'neutral';
  title: Text;
  summary: Document;
}

const MOST_ITEMS = 50;

function some(items: Parameters<typeof bullets>[0], noun: string): Document {
  const rest = items.length > MOST_ITEMS ? [t`and ${items.length - MOST_ITEMS} more`] : [];
  return firstFew([...items.slice(0, MOST_ITEMS), ...rest], 5, noun);
}

export function forecastReport(forecast: Forecast, undetermined: Text[], cluster: string, branch: string): Report {
  const { abandoned, hangs, order, objects } = forecast;
  const concern = worstOf(forecast, undetermined);
  const deletes = objects
    ? t`Merging deletes ${count(objects, 'object')} on ${cluster}`
    : t`Merging deletes nothing that unstick can find on ${cluster}`;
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
  return {
    conclusion: concern ? 'neutral' : 'success',
    title: abandoned[0]?.headline ?? (concern ? t`${deletes}, and ${concern}` : deletes),
    summary: [
      ...paragraph(t`${deletes}. This assumes that the cluster follows ${branch}, with pruning.`),
      ...alert('warning', forecast.warnings.slice(0, 10)),
      ...section('What will hang', some(hanging, 'causes')),
      ...section('What is destroyed', some(forecast.destroyed, 'effects')),
      ...section('What will leak', some(leftoverItems(forecast.leaks), 'leaks')),
      ...section('The safe order', order.length > 1 ? safeOrder : []),
      ...section('Undetermined', some(undetermined, 'undetermined')),
      ...paragraph(
        objects ? t`After the merge, comment ${`/unstick --cluster ${cluster}`} here to finish whatever is left.` : [],
      ),
    ],
  };
}

/** It reads on from "and". Undefined when there is nothing to warn of. */
function worstOf({ abandoned, hangs, losesData, leaks, warnings }: Forecast, undetermined: Text[]): Text | undefined {
  if (abandoned.length || hangs.length) return t`something will hang`;
  if (losesData) return t`destroys data or things elsewhere`;
  if (leaks.some(({ followUp }) => followUp)) return t`something will leak`;
  if (warnings.length) return t`there is a warning`;
  return undetermined.length ? t`some of the change is undetermined` : undefined;
}

/** Made without a look at the cluster. */
export const withheldReport = (login: string): Report => ({
  conclusion: 'neutral',
  title: t`This removes manifests, and the cluster was not checked`,
  summary: paragraph(
    t`A forecast shows cluster internals, and ${login} may not ask for one. Someone who may can comment ${'/unstick'} here.`,
  ),
});

export const failedReport = (reason: Text): Report => ({
  conclusion: 'neutral',
  title: t`unstick could not tell what merging will do`,
  summary: [...alert('warning', [reason]), ...paragraph(t`The next push checks again.`)],
});

/** Only ever replaces an earlier report on the same commit. */
export const emptyReport: Report = {
  conclusion: 'success',
  title: t`This removes nothing`,
  summary: paragraph(t`This pull request no longer removes any of the cluster's manifests.`),
};
