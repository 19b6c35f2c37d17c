/** People put this label on an issue to ask for a plan. */
export const REQUEST_LABEL = 'unstick';

/** Every label that unstick manages starts with this. */
export const LABEL_PREFIX = 'unstick:';

export const INCIDENT_LABEL = `${LABEL_PREFIX}incident`;

/** unstick puts this on a pull request whose check found objects that merging deletes. */
export const REMOVAL_LABEL = `${LABEL_PREFIX}removal`;

export function ownerAndRepo(fullName: string): { owner: string; repo: string } {
  const [owner = '', repo = ''] = fullName.split('/');
  return { owner, repo };
}
