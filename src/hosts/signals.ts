/** Resolves at the first SIGINT or SIGTERM. Later ones are ignored, so that a run can put back what it borrowed. */
export const stopRequested = (): Promise<NodeJS.Signals> =>
  new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
