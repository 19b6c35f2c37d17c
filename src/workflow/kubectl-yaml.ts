import { type ScalarTag, stringify } from 'yaml';

const isPlain = (text: string) => /^[a-z][\w./-]*$/i.test(text) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(text);

/** kubectl's parser refuses these raw, or reads them as line breaks. */
const unprintable = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** kubectl reads its own dialect of YAML 1.1, so every string but a simple word is quoted, on one line. */
const strings: ScalarTag = {
  tag: 'tag:yaml.org,2002:str',
  default: true,
  identify: (value) => typeof value === 'string',
  resolve: (text) => text,
  stringify({ value }) {
    const text = String(value);
    return isPlain(text) ? text : JSON.stringify(text).replace(unprintable, escaped);
  },
};

/** YAML from which kubectl reads exactly these values. */
export const kubectlYaml = (value: object): string =>
  stringify(value, { customTags: (tags) => [strings, ...tags], aliasDuplicateObjects: false });

/** YAML 1.1 has more line breaks than one, and text after any of them would be applied. */
export const yamlComment = (text: string): string =>
  text
    .split(/[\r\n\u0085\u2028\u2029]/)
    .map((line) => `# ${line}\n`)
    .join('');
