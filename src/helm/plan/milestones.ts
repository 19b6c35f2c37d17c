/** The milestones of an uninstall, each for the release that is this target. */
export const uninstalling = {
  /** Its pre-delete hooks have passed, and it is marked. */
  prepared: (target: number) => `prepared ${target}`,
  /** Its objects are deleted. */
  emptied: (target: number) => `emptied ${target}`,
  /** Its records are purged. */
  purged: (target: number) => `purged ${target}`,
  /** Its hook at this place in its event's order has passed. */
  hook: (target: number, event: string, position: number) => `${event} ${target} ${position}`,
  /** Its objects and hooks are seen to. */
  uninstalled: (target: number) => `uninstalled ${target}`,
  /** Its own webhooks are deleted. */
  unguarded: (target: number) => `unguarded ${target}`,
};
