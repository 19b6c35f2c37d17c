import type { Manifest } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import { type Text, t } from '../text/text.ts';
import { deployerKindOf, differences } from './build/deployers.ts';
import type { Declared, Trace } from './build/side.ts';
import type { Output, Side } from './build/types.ts';
import type { Sides } from './types.ts';

/** Something that is rendered as a whole: a deployer, or files that no deployer reads. */
export interface Unit {
  key: string;
  name: Text;
  /** There is none for a side on which it does not exist. */
  render: Partial<Sides<(side: Side) => Promise<Output>>>;
  /** Of a deployer: its manifest on each side, and itself in the cluster. */
  deployer?: Partial<Sides<Manifest>> & { live?: Found };
  /** Nothing says that these files are deployed. */
  isUnlisted?: boolean;
}

export interface Traced {
  unit: Unit;
  traces: Sides<Trace>;
}

export function deployerUnit(key: string, live: Found | undefined, { edited, unedited }: Declared): Unit {
  const edit = edited.get(key);
  const standing = live?.body ?? unedited.get(key);
  // One that has left Git goes on as it is, unless it is pruned.
  const [before, after] = edit ? [edit.before ?? standing, edit.after ?? live?.body] : [standing, standing];
  const renderer = (one?: Manifest) =>
    one && ((side: Side) => deployerKindOf(one)?.render(side, one) ?? Promise.resolve({ objects: [] }));
  const [, kind = '', namespace, name] = key.split('/');
  return {
    key,
    name: t`${kind} ${[namespace, name].filter(Boolean).join('/')}`,
    render: { before: renderer(before), after: renderer(after) },
    deployer: { before, after, live },
  };
}

export const isEdited = ({ deployer }: Unit) =>
  !!deployer && deployer.before !== deployer.after && differences(deployer.before, deployer.after).length > 0;
