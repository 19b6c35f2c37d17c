import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';

const answers = {
  allow: () => ({}),
  deny: () => ({ allowed: false, status: { message: 'the referenced ingress class does not exist' } }),
  readd: () => ({ patch: [{ op: 'add', path: '/metadata/finalizers', value: ['example.test/sticky'] }] }),
  inject: () => ({
    patch: [{ op: 'add', path: '/spec/containers/-', value: { name: 'helper', image: 'none.invalid/x' } }],
  }),
};

/** A live admission webhook on loopback. The path chooses its behaviour; `/hang` never answers. */
export async function startAdmissionServer({ tls }) {
  const calls = [];
  const server = createServer(tls, async (incoming, response) => {
    const { request } = await json(incoming);
    const behaviour = new URL(incoming.url, 'https://localhost').pathname.split('/')[1];
    calls.push({ behaviour, namespace: request.namespace });
    if (behaviour === 'hang') return;
    const { patch, ...verdict } = answers[behaviour]();
    const mutation = patch && { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
    const answer = { uid: request.uid, allowed: true, ...verdict, ...mutation };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: answer }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    calls,
    clientConfig: (behaviour) => ({
      url: `https://127.0.0.1:${server.address().port}/${behaviour}`,
      caBundle: btoa(tls.ca),
    }),
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}
