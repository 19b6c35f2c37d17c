import { createHmac, randomUUID } from 'node:crypto';

/** Signed deliveries. Each is `{ id, name, payload, body, signature, headers }`, where `body` is the raw text. */
export function createWebhooks(secret) {
  const deliveries = [];
  const inFlight = new Set();
  let target;
  let held;

  /** Resolves to the receiver's status or result. As on GitHub, a failure is recorded and not retried. */
  function deliver(delivery, to = target) {
    const post = async () =>
      (await fetch(to, { method: 'POST', headers: delivery.headers, body: delivery.body })).status;
    const sending = (async () => (typeof to === 'string' ? post() : to?.(delivery)))()
      .catch((error) => Object.assign(delivery, { error }).error)
      .finally(() => inFlight.delete(sending));
    inFlight.add(sending);
    return sending;
  }

  return {
    deliveries,
    deliver,
    emit(name, payload) {
      const [id, body] = [randomUUID(), JSON.stringify(payload)];
      const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
      const headers = {
        'content-type': 'application/json',
        'x-github-delivery': id,
        'x-github-event': name,
        'x-hub-signature-256': signature,
      };
      const delivery = { id, name, payload: JSON.parse(body), body, signature, headers };
      deliveries.push(delivery);
      if (held) held.push(delivery);
      else void deliver(delivery);
    },
    /** A URL, or a function that is given each delivery. */
    deliverTo(receiver) {
      target = receiver;
    },
    /** Returns the deliveries that an action causes without sending them: drop, repeat or reorder them at will. */
    async withheld(action) {
      held = [];
      try {
        await action();
        return held;
      } finally {
        held = undefined;
      }
    },
    /** Waits until every receiver has answered. One that answers before it works needs polling instead. */
    async settled() {
      while (inFlight.size) await Promise.all(inFlight);
    },
  };
}
