import { Socket } from 'node:net';

// A client with a wrong base URL would otherwise reach the real GitHub or AWS.
const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof first === 'object' ? first.host : typeof second === 'string' ? second : undefined;
  if (host && !/^(localhost|::1|127(\.\d+){3})$/.test(host)) throw new Error(`Tests reach loopback only, not ${host}`);
  return connect.apply(this, args);
};
