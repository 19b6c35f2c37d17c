import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { eksCredential } from '../../src/kube/api/auth/eks.ts';
import { readAwsSecret } from '../../src/net/aws.ts';
import { binaries } from '../support/binaries.ts';
import { deployLambda, root, scratch, shipped, template } from '../support/hosts.ts';
import { startMoto } from '../support/moto.ts';
import { exec } from '../support/processes.ts';

test('the template is clean under cfn-lint, which does notice a misspelt property', async () => {
  // The package's own entry point is broken.
  const python = join(await binaries('aws'), 'python');
  const lint = (path) => exec(python, ['-W', 'ignore', '-c', 'from cfnlint.runner import main; main()', '-t', path]);
  const broken = join(scratch(), 'template.yaml');
  writeFileSync(broken, shipped('deploy/template.yaml').replace('RetentionInDays', 'RetentionDays'));
  const [clean, faulty] = await Promise.all([lint(join(root, 'deploy/template.yaml')), lint(broken)]);
  expect(clean).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(faulty.stdout).toContain('RetentionDays');
});

/**
 * What the template lets a role do, without the resources, which are CloudFormation's to fill in. moto names the right
 * to invoke after the API call, and not as IAM does.
 */
const actionsOf = (role) =>
  template.Resources[role].Properties.Policies[0].PolicyDocument.Statement.flatMap(({ Action }) => Action ?? []).map(
    (action) => action.replace('lambda:InvokeFunction', 'lambda:Invoke'),
  );

const setUp = `
iam, secrets = boto3.client('iam'), boto3.client('secretsmanager')
policy = lambda **statement: json.dumps({'Version': '2012-10-17', 'Statement': [{'Effect': 'Allow', **statement}]})
def role(name, actions):
    trust = policy(Action='sts:AssumeRole', Principal={'AWS': '*', 'Service': 'lambda.amazonaws.com'})
    arn = iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)['Role']['Arn']
    iam.put_role_policy(RoleName=name, PolicyName=name, PolicyDocument=policy(Action=actions, Resource='*'))
    keys = boto3.client('sts').assume_role(RoleArn=arn, RoleSessionName=name)['Credentials']
    return {'arn': arn, 'keys': {
        'AWS_ACCESS_KEY_ID': keys['AccessKeyId'],
        'AWS_SECRET_ACCESS_KEY': keys['SecretAccessKey'],
        'AWS_SESSION_TOKEN': keys['SessionToken']}}
receiver = role('receiver', ${JSON.stringify(actionsOf('ReceiverRole'))})
worker = role('worker', ${JSON.stringify(actionsOf('WorkerRole'))})
assumer = role('assumer', ['sts:AssumeRole'])
boto3.client('lambda').create_function(
    FunctionName='the-worker', Role=worker['arn'], Runtime='nodejs22.x', Handler='worker.handler', Code={'ZipFile': b'zip'})
secrets.create_secret(Name='unstick/webhook-secret', SecretString='madeup\\n')
secrets.create_secret(Name='unstick/binary', SecretBinary='größe'.encode())
elsewhere = boto3.client('secretsmanager', region_name='us-east-2').create_secret(Name='a+b=c@d', SecretString='größe')
print(json.dumps({'receiver': receiver, 'worker': worker, 'assumer': assumer, 'elsewhere': elsewhere['ARN']}))`;

describe('against moto, which checks signatures', () => {
  let moto, made;
  beforeAll(async () => {
    execFileSync(process.execPath, ['scripts/build.js'], { cwd: root });
    moto = await startMoto();
    made = await moto.boto(setUp);
    await moto.checkSignatures();
    // The SDK reads its endpoint from the process.
    vi.stubEnv('AWS_ENDPOINT_URL', moto.env.AWS_ENDPOINT_URL);
  });
  afterAll(() => moto.stop());
  const as = (role, changes) => ({ ...moto.env, ...made[role].keys, ...changes });
  const wrongKey = { AWS_SECRET_ACCESS_KEY: 'wrong' };

  test('secrets are read by name, as binary, and by an ARN in another region', async () => {
    const ids = ['unstick/webhook-secret', 'unstick/binary', made.elsewhere];
    expect(await Promise.all(ids.map((id) => readAwsSecret(as('worker'), id)))).toEqual(['madeup\n', 'größe', 'größe']);
  });

  test('a missing secret, a wrong key and a missing right are refused', async () => {
    await expect(readAwsSecret(as('worker'), 'absent')).rejects.toThrow('ResourceNotFoundException');
    await expect(readAwsSecret(as('worker', wrongKey), 'unstick/binary')).rejects.toThrow('HTTP 403');
    await expect(readAwsSecret(as('assumer'), 'unstick/binary')).rejects.toThrow('HTTP 403');
  });

  test("an EKS token is signed as the kubeconfig's role", async () => {
    const args = ['eks', 'get-token', '--cluster-name', 'staging', '--role-arn', made.worker.arn];
    const { authorization } = await eksCredential({ command: 'aws', args }, as('assumer'));
    const { searchParams } = new URL(Buffer.from(authorization.split('.')[1], 'base64url').toString());
    expect(searchParams.get('X-Amz-Credential')).toMatch(/^ASIA/);
    expect(searchParams.get('X-Amz-Credential')).not.toContain(made.assumer.keys.AWS_ACCESS_KEY_ID);
    const refused = eksCredential({ command: 'aws', args }, as('assumer', wrongKey));
    await expect(refused).rejects.toThrow('SignatureDoesNotMatch');
  });

  test('a profile reads a secret through the role that it assumes', async () => {
    const AWS_CONFIG_FILE = join(scratch(), 'config');
    const keys = Object.entries(made.assumer.keys).map(([name, value]) => `${name.toLowerCase()} = ${value}`);
    const lines = ['[default]', `role_arn = ${made.worker.arn}`, 'source_profile = me', '[profile me]', ...keys];
    writeFileSync(AWS_CONFIG_FILE, lines.join('\n'));
    expect(await readAwsSecret({ ...moto.env, AWS_CONFIG_FILE }, 'unstick/binary')).toBe('größe');
  });

  test("the built receiver starts the worker with its own role, and cannot with the worker's", async () => {
    const comment = { body: '/unstick help', user: { type: 'User' } };
    const body = JSON.stringify({ action: 'created', comment, issue: {}, sender: comment.user });
    const headers = {
      'x-github-event': 'issue_comment',
      'x-github-delivery': '1',
      'x-hub-signature-256': `sha256=${createHmac('sha256', 'madeup').update(body).digest('hex')}`,
    };
    const receive = (role) => deployLambda({ env: as(role) }, {}).receiver({ headers, body });
    expect(await receive('receiver')).toMatchObject({ stderr: '', result: { statusCode: 202 } });
    expect((await receive('worker')).stderr).toContain('Lambda did not start the-worker: HTTP 403');
  });
});
