//! The calls that a thread is inside.

use std::cell::Cell;

use iotrace_format::Scope;
use iotrace_format::event::MAX_DEPTH;

use super::shortcut;

/// All zeros is an empty stack.
pub struct Stack {
    depth: Cell<usize>,
    /// The thread's block has these calls open, and no others.
    written: Cell<bool>,
    /// The innermost call is in no block yet, and what `written` was before it.
    tentative: Cell<bool>,
    was_written: Cell<bool>,
    scopes: [Cell<Scope>; MAX_DEPTH],
}

impl Stack {
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.depth.get() < MAX_DEPTH
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.depth.get() == 0
    }

    #[inline(always)]
    pub fn innermost(&self) -> Option<Scope> {
        self.scopes.get(self.depth.get().wrapping_sub(1)).map(Cell::get)
    }

    /// The call that was popped last.
    pub fn last_left(&self) -> Scope {
        self.scopes.get(self.depth.get()).map(Cell::get).unwrap_or_default()
    }

    #[inline(always)]
    pub fn is_written(&self) -> bool {
        self.written.get()
    }

    pub fn mark_unwritten(&self) {
        self.written.set(false);
        shortcut::close();
    }

    /// The calls, outermost first, for a writer that is about to repeat them all.
    pub fn rewrite(&self) -> impl Iterator<Item = Scope> {
        self.written.set(true);
        self.tentative.set(false);
        self.scopes.iter().take(self.depth.get()).map(Cell::get)
    }

    #[inline(always)]
    pub fn push(&self, scope: Scope) {
        if let Some(slot) = self.scopes.get(self.depth.get()) {
            slot.set(scope);
            self.depth.set(self.depth.get() + 1);
        }
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<Scope> {
        self.depth.set(self.depth.get().checked_sub(1)?);
        self.scopes.get(self.depth.get()).map(Cell::get)
    }

    pub fn push_unwritten(&self, scope: Scope) {
        self.was_written.set(self.written.get());
        self.mark_unwritten();
        self.push(scope);
        self.tentative.set(true);
    }

    /// Undoes [`Self::push_unwritten`], unless the call has been written since.
    pub fn pop_unwritten(&self) -> bool {
        let unwritten = self.tentative.replace(false);
        if unwritten {
            self.pop();
            self.written.set(self.was_written.get());
        }
        unwritten
    }

    /// A forked child is not inside its parent's calls.
    pub fn clear(&self) {
        self.depth.set(0);
        self.mark_unwritten();
    }
}
