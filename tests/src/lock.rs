//! File locks, which order tests whether the runner makes them threads or processes.

use std::cell::RefCell;
use std::fs::{self, File};
use std::sync::{Arc, Weak};

use crate::product;

fn open(name: &str) -> File {
    let folder = product::target_dir().join("test-locks");
    fs::create_dir_all(&folder).expect("the target folder is writable");
    File::create(folder.join(name)).expect("the target folder is writable")
}

/// Waits until no other test holds `name`. Dropping the file gives the lock back.
pub(crate) fn exclusive(name: &str) -> File {
    let file = open(name);
    file.lock().expect("the target folder supports locks");
    file
}

/// A test's claim on the machine's cores, shared with other tests or not.
pub(crate) struct Cores {
    _lock: File,
    alone: bool,
}

thread_local! {
    static CLAIM: RefCell<Weak<Cores>> = const { RefCell::new(Weak::new()) };
}

impl Cores {
    /// A test that already has a claim gets it again, or it would wait for itself.
    pub(crate) fn claim(alone: bool) -> Arc<Self> {
        if let Some(held) = CLAIM.with_borrow(Weak::upgrade) {
            assert!(held.alone || !alone, "call Sandbox::alone before Sandbox::new");
            return held;
        }
        let lock = open("cores");
        let locked = if alone { lock.lock() } else { lock.lock_shared() };
        locked.expect("the target folder supports locks");
        let claim = Arc::new(Self { _lock: lock, alone });
        CLAIM.set(Arc::downgrade(&claim));
        claim
    }
}
