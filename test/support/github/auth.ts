import { createVerify, generateKeyPairSync, randomBytes } from 'node:crypto';
import { hasRole, refusal } from './world.ts';

export const appKeys = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
  publicKeyEncoding: { type: 'spki', format: 'pem' },
});

/** Who is calling: the App itself (`app`), a token with `permissions`, or a person, who has a role instead. */
export function createAuth(appId) {
  const tokens = new Map();
  function isAppJwt(token) {
    const [header, claims, signature = ''] = token.split('.');
    if (!createVerify('RSA-SHA256').update(`${header}.${claims}`).verify(appKeys.publicKey, signature, 'base64url')) {
      return false;
    }
    const { iss, exp } = JSON.parse(Buffer.from(claims, 'base64url').toString());
    return String(iss) === String(appId) && exp * 1000 > Date.now();
  }
  return {
    issue(caller) {
      const token = `${caller.permissions ? 'ghs' : 'ghp'}_${randomBytes(18).toString('hex')}`;
      tokens.set(token, caller);
      return token;
    },
    identify(authorization = '') {
      const token = authorization.split(' ')[1] ?? '';
      if (tokens.has(token)) return tokens.get(token);
      if (isAppJwt(token)) return { app: true };
      throw refusal(401, 'Bad credentials');
    },
  };
}

export const canSee = (caller, repository) =>
  caller.permissions
    ? !caller.only || caller.only === repository
    : caller.user && hasRole(repository, caller.user, 'read');

/** A token needs the permission, such as `issues:write`. A person needs the role. */
export function demand({ caller, repository }, permission, role = 'read') {
  const [name, level] = permission.split(':');
  if (caller.permissions) {
    if (![level, 'write'].includes(caller.permissions[name]))
      throw refusal(403, 'Resource not accessible by integration');
  } else if (!hasRole(repository, caller.user, role)) throw refusal(403, `Must have ${role} access`);
}
