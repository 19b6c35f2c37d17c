/** People put this label on an issue to ask for a plan. */
export const REQUEST_LABEL = 'unstick';

/** Every label that unstick manages starts with this. */
export const LABEL_PREFIX = 'unstick:';

export const INCIDENT_LABEL = `${LABEL_PREFIX}incident`;

/** GitHub ignores letter case in logins, repositories, teams and labels. */
export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();
