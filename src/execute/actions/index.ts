import type { Action } from '../../model/action.ts';
import type { Effect, Session } from '../session.ts';
import { borrowApi } from './borrow-api.ts';
import { cleanHook } from './clean-hook.ts';
import { remove } from './delete.ts';
import { deleteKey } from './delete-key.ts';
import { editCrd } from './edit-crd.ts';
import { exempt } from './exempt.ts';
import { finalize } from './finalize.ts';
import { nudge } from './nudge.ts';
import { recreate } from './recreate.ts';
import { removeFinalizer } from './remove-finalizer.ts';
import { runHook } from './run-hook.ts';
import { setStatus } from './set-status.ts';
import { unblockOwner } from './unblock-owner.ts';

export function perform(session: Session, action: Action): Promise<Effect> {
  switch (action.kind) {
    case 'delete':
      return remove(session, action);
    case 'remove-finalizer':
      return removeFinalizer(session, action);
    case 'finalize':
      return finalize(session, action);
    case 'nudge':
      return nudge(session, action);
    case 'unblock-owner':
      return unblockOwner(session, action);
    case 'exempt':
      return exempt(session, action);
    case 'borrow-api':
      return borrowApi(session, action);
    case 'edit-crd':
      return editCrd(session, action);
    case 'recreate':
      return recreate(session, action);
    case 'delete-key':
      return deleteKey(session, action);
    case 'run-hook':
      return runHook(session, action);
    case 'clean-hook':
      return cleanHook(session, action);
    case 'set-status':
      return setStatus(session, action);
  }
}
