/** What proves an identity to the API server, for a while. */
export interface Credential {
  /** The header's value. */
  authorization?: string;
  /** PEM text. */
  certificate?: { cert: string; key: string };
  /** When to fetch another, in epoch milliseconds. */
  renewAt?: number;
}

export const bearer = (token: string): string => `Bearer ${token.trim()}`;
