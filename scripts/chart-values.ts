import { z } from 'zod';
import { OperatorConfig } from '../src/config/operator.ts';

/** Helm has filled in the defaults by now, and takes out what is set to null. */
const section = (shape: z.ZodRawShape) => z.strictObject(shape).partial();

const strings = z.record(z.string(), z.string());
/** A part of a pod, which the API server checks. */
const podPart = z.record(z.string(), z.unknown());

/** Variables that other values or the Secret set. */
const reserved = [
  'APP_ID',
  'PORT',
  'PRIVATE_KEY',
  'PRIVATE_KEY_PATH',
  'UNSTICK_CONFIG',
  'UNSTICK_SCAN_EVERY',
  'UNSTICK_SIGNING_KEY',
  'WEBHOOK_SECRET',
];

/** deploy/chart's values. The templates ask for what is required, since they can say what to do about it. */
export const ChartValues = section({
  image: section({
    repository: z.string().describe('Where you pushed the image, without a tag.'),
    tag: z.string().describe("The default is the chart's appVersion. Put quotes around one that looks like a number."),
    digest: z.string().regex(/^(sha256:[0-9a-f]{64})?$/),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
  }),
  imagePullSecrets: z.array(z.strictObject({ name: z.string() })),
  config: section(OperatorConfig.shape).describe("The operator's configuration."),
  existingSecret: z
    .string()
    .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/)
    .describe('Holds app-id, private-key, webhook-secret and any stored kubeconfigs.'),
  scanEvery: z
    .string()
    .regex(/^ *([0-9.]+ ?[smhdSMHD] *)*$/)
    .describe('The time between scheduled scans, from 1m to 7d. "" turns them off.'),
  ingress: section({
    enabled: z.boolean(),
    host: z.string().regex(/^[A-Za-z0-9.-]*$/),
    className: z.string(),
    tlsSecret: z.string(),
    annotations: strings,
  }),
  service: section({
    type: z.enum(['ClusterIP', 'NodePort', 'LoadBalancer']),
    port: z.int().min(1).max(65_535),
    annotations: strings,
  }),
  rbac: section({
    create: z.boolean(),
    noSecrets: z.boolean().describe('With a readOnly cluster: it may read no Secret.'),
    namespaces: z
      .array(z.string().regex(/^ *[A-Za-z0-9*]([A-Za-z0-9*-]{0,61}[A-Za-z0-9*])? *$/))
      .describe('The only namespaces that it may change. * is a wildcard.'),
    apiGroups: z
      .array(z.string().regex(/^[a-z0-9-]+(\.[a-z0-9-]+)+$/))
      .describe('The groups of your CRDs, for where Helm cannot ask the cluster.'),
  }),
  serviceAccount: section({ annotations: strings }),
  env: strings.meta({ propertyNames: { not: { enum: reserved } } }),
  envFrom: z.array(podPart),
  replicas: z.int().min(0),
  terminationGracePeriodSeconds: z.int().min(45).describe('Time for a stopped run to put back what it borrowed.'),
  resources: podPart,
  podSecurityContext: podPart,
  podAnnotations: strings,
  podLabels: strings,
  priorityClassName: z.string(),
  nodeSelector: strings,
  tolerations: z.array(podPart),
  affinity: podPart,
  volumes: z.array(podPart),
  volumeMounts: z.array(podPart),
  global: podPart.describe('Helm adds this when the chart is a dependency of another.'),
}).required({ existingSecret: true, terminationGracePeriodSeconds: true });
