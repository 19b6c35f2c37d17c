import { z } from 'zod';

/** The approval flags. A step that needs none of them is routine. */
export const Consent = z.enum(['delete', 'repair', 'force', 'etcd']);
export type Consent = z.infer<typeof Consent>;
