import { z } from 'zod';
import type { Text } from '../../text/text.ts';

const line = (longest: number) =>
  z
    .string()
    .trim()
    .min(1, 'this is empty')
    .max(longest, `at most ${longest} characters fit here`)
    .regex(/^[^\n\r]*$/, 'this has to be one line');
const several = <T extends z.ZodType>(each: T) =>
  z.array(each).min(1, 'this list is empty; fill it or leave it out').max(50, 'at most 50 entries fit here');

const sentence = line(400);
const glob = line(317).regex(
  /^(?!.*\/\.)[\w*./-]+$/,
  'expected a name, in which * stands for any characters; regular expressions are not supported',
);
const path = line(400).regex(
  /^(metadata|spec|status)(\.([\w/-]+|\*))+$/,
  'expected a path under metadata, spec or status, such as status.disks.*.id',
);
const values = several(z.union([z.string(), z.number(), z.boolean()]));

const test = { field: path, is: values.optional(), isNot: values.optional(), default: z.string().optional() };
const hasOneTest = ({ is, isNot }: { is?: unknown; isNot?: unknown }) => !is !== !isNot;
const ONE_TEST = 'give either is or isNot';
const Condition = z
  .strictObject({ ...test, and: z.strictObject(test).refine(hasOneTest, ONE_TEST).optional() })
  .refine(hasOneTest, ONE_TEST);
export type Condition = z.output<typeof Condition>;

/** Which objects a finalizer waits for. With `type` alone, it is every one of them in the namespace. */
const link = {
  type: line(317)
    .toLowerCase()
    .regex(/^[a-z\d-]+(\.([a-z\d.-]+|\{group\}))?$/, 'expected a plural with its group, such as jobs.batch')
    .optional(),
  /** Their field or label that holds the object's name, or else `equals`. */
  field: path.optional(),
  equals: line(317).optional(),
  /** The object owns them. */
  owned: z.literal(true).optional(),
  /** The object's own field that holds their names, or whole references to them. */
  namedIn: path.optional(),
  anyNamespace: z.boolean().optional(),
  /** The object's own field that holds their namespace. */
  namespaceIn: path.optional(),
  /** All of these hold for them. */
  where: several(Condition).optional(),
  /** All of these hold for the object. */
  onlyIf: several(Condition).optional(),
};
export type Link = z.output<z.ZodObject<typeof link>>;

const checked = <T extends z.ZodType<Link>>(schema: T) =>
  schema
    .refine(({ type, namedIn }) => type || namedIn, 'give a type')
    .refine(
      ({ field, owned, namedIn }) => [field, owned, namedIn].filter(Boolean).length < 2,
      'give only one of field, owned and namedIn',
    )
    .refine(({ field, equals }) => field || !equals, 'equals needs a field')
    .refine(({ namedIn, where }) => !namedIn || !where, 'where cannot be used with namedIn');

/** What a cleanup deletes in this cluster, without an owner reference to show it. */
const Taken = z.strictObject({
  ...link,
  /** The cleanup may act in another cluster. This field has the UID of what it deletes, once that is known. */
  uidIn: path.optional(),
  /** The cleanup may act in another cluster, and nothing tells. */
  mayBeRemote: z.boolean().optional(),
  /** If this is found, the cleanup deletes nothing else. */
  isAll: z.boolean().optional(),
});

/** `${NAME}` is left to the shell. */
export const PLACEHOLDER = /(?<!\$)\{([a-z][\w -]*)\}/gi;

/** What is known about the controller behind a finalizer. docs/operators.md explains each field. */
export const OperatorRow = z
  .strictObject({
    name: line(80),
    finalizers: several(glob),
    types: several(glob.toLowerCase()).optional(),
    /** The one workload that reconciles these types, never its siblings. Compare with `isWorkloadOf`. */
    workloads: several(glob.toLowerCase()).optional(),
    /** Containers that reconcile these types in that workload's place, for as long as they exist. */
    delegates: several(glob.toLowerCase()).optional(),
    /** It may run outside the cluster, so it is never judged gone. */
    outside: z.boolean().optional(),
    /** The finalizer keeps the object while what it waits for still uses it. Otherwise it stands for a cleanup. */
    guard: z.boolean().optional(),
    waitsFor: several(checked(z.strictObject(link))).optional(),
    takes: several(checked(Taken)).optional(),
    /** Reads on from "its controller deletes", and may be `nothing`. A cleanup without it may delete anything. */
    deletes: sentence.optional(),
    /** Any one of these switches the cleanup off. */
    unless: several(Condition).optional(),
    /** A setting of the namespace or the controller can switch it off too, so it is never sure to run. */
    hasWiderSettings: z.boolean().optional(),
    /** The finalizer whose controller calls the cleanup off, if the CRD is already being deleted when the object is. */
    keptWithCrdBy: line(317).optional(),
    /** Nothing would take the finalizer off an object that is created with it, so a restore leaves it out. */
    transient: z.boolean().optional(),
    leak: sentence.optional(),
    identifiers: z.record(line(40), path).optional(),
    /** The labels of those identifiers that each name one thing, which another object may then stand for too. */
    identity: several(line(40)).optional(),
    byHand: z.strictObject({ text: sentence, commands: several(sentence).optional() }).optional(),
    source: sentence.optional(),
  })
  .refine(({ guard, waitsFor }) => !guard || waitsFor, { path: ['guard'], error: 'a guard needs waitsFor' })
  .refine(({ identity = [], identifiers = {} }) => identity.every((label) => label in identifiers), {
    path: ['identity'],
    error: 'each entry has to be the label of an identifier',
  })
  .refine(
    ({ byHand, identifiers = {} }) =>
      [...(byHand?.commands ?? []).join().matchAll(PLACEHOLDER)].every(([, label = '']) =>
        ['name', 'namespace', ...Object.keys(identifiers)].includes(label),
      ),
    { path: ['byHand', 'commands'], error: 'braces can only hold name, namespace or the label of an identifier' },
  );
export type OperatorRow = z.output<typeof OperatorRow>;

/** `custom`: the row is a user's, so its text is foreign. */
export type Operator = OperatorRow & { custom?: true };

export interface Catalogue {
  /** The first row that matches wins, and the users' rows come first. */
  operators: Operator[];
  /** Why the users' rows could not be used. Any finalizer may then have a row that unstick has not seen. */
  unread?: Text;
  /** They were read, and one of them is wrong. */
  invalid?: boolean;
}
