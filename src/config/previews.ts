import { z } from 'zod';
import { NAMESPACE_NAME } from '../kube/objects.ts';
import { sameName } from '../syntax/names.ts';

const NUMBER = '{number}';

/** How GitHub writes a pull request's number. */
const isNumber = (text: string): boolean => /^[1-9]\d{0,8}$/.test(text);

export const previewName = (pattern: string, number: number): string => pattern.replace(NUMBER, String(number));

/** The pull request whose preview has this name. */
export function previewNumber(pattern: string, name: string): number | undefined {
  const [before = '', after = ''] = pattern.split(NUMBER);
  const digits = name.slice(before.length, name.length - after.length);
  return isNumber(digits) && previewName(pattern, Number(digits)) === name ? Number(digits) : undefined;
}

/** No digit stands beside `{number}`, so in a name that two patterns share, their runs of digits line up. */
export function patternsOverlap(one: string, other: string): boolean {
  const [ours = [], theirs = []] = [one, other].map((pattern) => pattern.split(/(\{number\}|\d+)/));
  const fits = (a: string, b: string) => a === b || (a === NUMBER && isNumber(b));
  return ours.length === theirs.length && ours.every((a, at) => fits(a, theirs[at] ?? '') || fits(theirs[at] ?? '', a));
}

function flawIn(pattern: string): string | undefined {
  const example = `such as "shop-pr-${NUMBER}"`;
  if (pattern.split(NUMBER).length !== 2) return `expected ${NUMBER} exactly once, ${example}`;
  if (!NAMESPACE_NAME.test(previewName(pattern, 1))) return `expected a namespace's name without wildcards, ${example}`;
  if (!/[a-z]/.test(previewName(pattern, 1))) return `this matches every number; add a word, ${example}`;
  if (/\d\{|\}\d/.test(pattern)) return `a digit beside ${NUMBER} would read as part of it; put a dash between them`;
  return undefined;
}

export const PreviewPattern = z
  .string(`expected text in quotes, such as "shop-pr-${NUMBER}"`)
  .trim()
  .toLowerCase()
  .superRefine((pattern, context) => {
    const flaw = flawIn(pattern);
    if (flaw) context.addIssue(flaw);
  });

export interface PreviewRule {
  repository: string;
  namespace: string;
  releases?: boolean;
}

/** Each namespace of a cluster has to belong to at most one pull request, of a repository that may use the cluster. */
export function checkPreviews(cluster: { repositories: string[]; previews: PreviewRule[] }, context: z.RefinementCtx) {
  for (const [at, { repository, namespace }] of cluster.previews.entries()) {
    const refuse = (field: keyof PreviewRule, message: string) =>
      context.addIssue({ code: 'custom', path: ['previews', at, field], message });
    if (!cluster.repositories.some((name) => sameName(name, repository))) {
      refuse('repository', "add it to this cluster's repositories too");
    }
    const earlier = cluster.previews.slice(0, at).findIndex((rule) => patternsOverlap(rule.namespace, namespace));
    if (earlier >= 0) {
      refuse('namespace', `this overlaps previews[${earlier}], so two pull requests could claim one namespace`);
    }
  }
}
