import { crd, kettle, namespace, uniqueName } from './manifests.ts';
import { until } from './processes.ts';

/** Two Kettles whose operator is gone, and a bystander in a namespace whose name starts with the target's. */
export async function kettleNamespace({ admin }, name = uniqueName(), group = `${name}.example.test`) {
  const neighbour = `${name}-prod`;
  await Promise.all([namespace(name), namespace(neighbour), crd(group)].map((object) => admin.create(object)));
  const [one, two, bystander] = await Promise.all(
    [kettle(group, name, 'one'), kettle(group, name, 'two'), kettle(group, neighbour, 'other')].map((object) =>
      admin.create(object),
    ),
  );
  return { name, group, neighbour, one, two, bystander };
}

/** Asks for the namespace's deletion and waits until its controller has marked the given object. */
export async function terminate({ admin }, name, marked) {
  await admin.delete(namespace(name));
  if (marked) await until(async () => (await admin.get(marked)).metadata.deletionTimestamp);
}

/** A namespace in Terminating that only unstick can finish. */
export async function operatorGone(plane, ...names) {
  const state = await kettleNamespace(plane, ...names);
  await terminate(plane, state.name, state.two);
  return state;
}

/** The namespace's keys in etcd, its own included. */
export const keysOf = async (plane, name) =>
  (await plane.etcdKeys()).filter((key) => key.includes(`/${name}/`) || key === `/registry/namespaces/${name}`);
