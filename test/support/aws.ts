import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const keys = { AWS_ACCESS_KEY_ID: 'AKIDEXAMPLE', AWS_SECRET_ACCESS_KEY: 'madeup', AWS_SESSION_TOKEN: 'a/b+c=' };
const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const hmac = (key, data) => createHmac('sha256', key).update(data).digest();

/** The service that a request is validly signed for, by Signature Version 4 and without the product's signer. */
function signedService({ method, url, headers }, body) {
  const [, scope, signed, signature] =
    /Credential=AKIDEXAMPLE\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(headers.authorization) ?? [];
  if (!scope || headers['x-amz-security-token'] !== keys.AWS_SESSION_TOKEN) return undefined;
  const path = url.split('/').map(encodeURIComponent).join('/');
  const lines = signed.split(';').map((name) => `${name}:${headers[name]}\n`);
  const canonical = [method, path, '', lines.join(''), signed, sha256(body)].join('\n');
  const key = scope.split('/').reduce(hmac, `AWS4${keys.AWS_SECRET_ACCESS_KEY}`);
  const expected = hmac(key, ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, sha256(canonical)].join('\n'));
  return expected.toString('hex') === signature ? scope.split('/')[2] : undefined;
}

/** A loopback stand-in for Secrets Manager, Lambda's asynchronous Invoke, and STS. */
export async function startAws(secrets = {}) {
  const aws = { secrets, secretsRead: [], invocations: [], rolesAssumed: [], invokeStatus: 202 };
  const services = {
    secretsmanager(_, body) {
      const { SecretId } = JSON.parse(body);
      aws.secretsRead.push(SecretId);
      return SecretId in secrets
        ? [200, JSON.stringify({ Name: SecretId, SecretString: secrets[SecretId] })]
        : [400, JSON.stringify({ __type: 'ResourceNotFoundException' })];
    },
    lambda({ url, headers }, body) {
      const name = /^\/2015-03-31\/functions\/([^/]+)\/invocations$/.exec(url)?.[1];
      if (!name || headers['x-amz-invocation-type'] !== 'Event') return [400, '{}'];
      if (Buffer.byteLength(body) > 2 ** 20) return [413, '{}'];
      if (aws.invokeStatus === 202) aws.invocations.push({ name: decodeURIComponent(name), event: JSON.parse(body) });
      return [aws.invokeStatus, ''];
    },
    sts(_, body) {
      const role = new URLSearchParams(body).get('RoleArn');
      if (role.endsWith('/forbidden'))
        return [403, '<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>'];
      aws.rolesAssumed.push(role);
      const fields =
        '<AccessKeyId>ASIAROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>';
      return [200, `<AssumeRoleResponse><Credentials>${fields}</Credentials></AssumeRoleResponse>`];
    },
  };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const [status, reply] = services[signedService(request, body)]?.(request, body) ?? [403, '{}'];
    response.writeHead(status).end(reply);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return Object.assign(aws, {
    env: { ...keys, AWS_REGION: 'eu-west-1', AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}` },
    stop: () => new Promise((resolve) => server.close(resolve)),
  });
}
