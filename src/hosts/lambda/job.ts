import { gunzipSync, gzipSync } from 'node:zlib';
import { MAX_BODY, type Webhook } from '../webhook.ts';

/** What the receiver hands the worker. The body is compressed, since an asynchronous invocation takes only 1 MB. */
export type Job = Omit<Webhook, 'body'> & { gzippedBody: string };

export const toJob = ({ body, ...rest }: Webhook): Job => ({
  ...rest,
  gzippedBody: gzipSync(body).toString('base64'),
});

export const fromJob = ({ id, name, signature, gzippedBody }: Job): Webhook => ({
  id,
  name,
  signature,
  body: gunzipSync(Buffer.from(gzippedBody, 'base64'), { maxOutputLength: MAX_BODY }).toString(),
});
