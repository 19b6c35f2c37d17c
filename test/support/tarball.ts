import { gzipSync } from 'node:zlib';
import { Header, Pax } from 'tar';

const padded = (bytes) => Buffer.concat([bytes, Buffer.alloc(-bytes.length & 511)]);

/** A `.tar.gz` with these files in one directory. A value of `{ link }` is a symbolic link. */
export function tarball(files, top = 'top') {
  const blocks = Object.entries(files).flatMap(([name, content]) => {
    const linkpath = typeof content === 'object' ? content.link : undefined;
    const body = Buffer.from(linkpath ? '' : content);
    const type = linkpath ? 'SymbolicLink' : 'File';
    const path = `${top}/${name}`;
    const header = new Header({ path, type, size: body.length, linkpath, mode: 0o644 });
    header.encode();
    return [...(header.needPax ? [new Pax({ path }).encode()] : []), header.block, padded(body)];
  });
  const directory = new Header({ path: `${top}/`, type: 'Directory', size: 0, mode: 0o755 });
  directory.encode();
  return gzipSync(Buffer.concat([directory.block, ...blocks, Buffer.alloc(1024)]));
}
