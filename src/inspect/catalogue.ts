import { shipped } from '../catalogue/shipped.ts';
import type { Catalogue } from '../model/catalogue.ts';
import type { Reader } from './reader.ts';

/** Use it through `reader.once`. */
export async function readCatalogue(_reader: Reader): Promise<Catalogue> {
  return { operators: shipped };
}
