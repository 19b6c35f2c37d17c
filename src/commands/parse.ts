// One grammar for comments and the terminal. It loads nothing heavy, so that help and usage errors are instant.
export { type CommentCommand, parseComment } from './comment.ts';
export { parseArguments, type TerminalCommand } from './terminal.ts';
