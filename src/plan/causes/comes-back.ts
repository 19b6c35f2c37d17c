import { groups } from '../../data/collections.ts';
import { refKey } from '../../kubernetes/objects.ts';
import { list, t, words } from '../../text/text.ts';
import type { Diagnose } from '../finding.ts';
import { fullName } from '../phrases.ts';

/** A target that its owner, Argo CD or Flux will create again. The new one has another UID, and is never touched. */
export const comesBack: Diagnose = ({ scopes }) =>
  groups(
    scopes.flatMap(({ recreator, ...scope }) => (recreator ? [{ ...scope, ...recreator }] : [])),
    ({ item }) => item.uid,
  ).map((same) => {
    const { item, by } = same[0];
    const names = list(same.map(({ target }) => target.name));
    const who = t`${by === 'owner' ? t`its owner` : words(by)} ${fullName(item)}`;
    const already = same.every(({ successor }) => successor);
    const fix = by === 'owner' ? t`change or delete that owner` : t`remove it from Git, or suspend the sync`;
    const text = t`${names} ${already ? t`was` : t`will be`} created again by ${who}. To be rid of it, ${fix}.`;
    return {
      targets: same.map(({ index }) => index),
      cause: { kind: 'comes-back', key: `comes-back ${refKey(item)}`, summary: text },
      leftovers: already ? [{ key: `comes-back ${refKey(item)}`, text, commands: [], followUp: by !== 'owner' }] : [],
    };
  });
