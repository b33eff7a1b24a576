//! Faults in POSIX I/O that the program does itself.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result};

use super::{KIB, MIB, Scene};

/// Runs `body` on a new, empty file that all ranks share.
fn with_path(scene: &Scene, body: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let path = &scene.options.fname;
    let failure = || format!("cannot use {}", path.display());
    if scene.rank == 0 {
        File::create(path).with_context(failure)?;
    }
    scene.world.barrier();
    body(path).with_context(failure)
}

/// Fixed: no lock, since the ranks' blocks do not overlap.
pub fn locks(scene: &Scene) -> Result<()> {
    const BLOCK: u64 = 4 * MIB;
    with_path(scene, |path| {
        let file = OpenOptions::new().write(true).open(path)?;
        (0..16).try_for_each(|index| {
            let write = || file.write_all_at(scene.data(BLOCK), scene.slot(index, BLOCK));
            if scene.fixed {
                return write();
            }
            file.lock()?;
            write()?;
            file.unlock()
        })
    })
}

/// Fixed: the file is looked up once.
pub fn lookups(scene: &Scene) -> Result<()> {
    with_path(scene, |path| {
        (0..scene.either(100_000, 1))
            .try_for_each(|_| fs::metadata(path).and(File::open(path)).map(drop))
    })
}

/// Fixed: the rank opens the file as its peers do, without `O_DSYNC`.
pub fn slow_writer(scene: &Scene) -> Result<()> {
    const BLOCK: u64 = 128 * KIB;
    const BLOCKS: u64 = 160;
    let flags = if scene.is_culprit && !scene.fixed { libc::O_DSYNC } else { 0 };
    with_path(scene, |path| {
        let file = OpenOptions::new().write(true).custom_flags(flags).open(path)?;
        let start = scene.slot(0, BLOCKS * BLOCK);
        (0..BLOCKS)
            .try_for_each(|index| file.write_all_at(scene.data(BLOCK), start + index * BLOCK))
    })
}
