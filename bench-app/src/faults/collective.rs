//! Faults in collective writes.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::{KIB, MIB, Scene};
use crate::mpi::{Access, File};

const STEPS: u64 = 4;

fn write_blocks(scene: &Scene, file: &File, calls: u64, bytes: u64) -> Result<()> {
    (0..calls).try_for_each(|call| {
        scene.write(file, Access::CollectiveAt(scene.slot(call, bytes)), bytes)
    })
}

fn write_through_view(
    scene: &Scene,
    hints: &[&str],
    piece: u64,
    slot: u64,
    bytes: u64,
) -> Result<()> {
    scene.with_file(hints, |file| {
        scene.interleave(file, piece, slot)?;
        (0..STEPS).try_for_each(|_| scene.write(file, Access::Collective, bytes))
    })
}

/// Fixed: nothing holds the rank up between collectives.
pub fn late_arrival(scene: &Scene) -> Result<()> {
    scene.with_file(&[], |file| {
        (0..STEPS).try_for_each(|step| {
            if scene.is_culprit && !scene.fixed {
                thread::sleep(Duration::from_millis(250));
            }
            scene.write(file, Access::CollectiveAt(scene.slot(step, 4 * MIB)), 4 * MIB)
        })
    })
}

/// Fixed: the same bytes in equal shares.
pub fn imbalance(scene: &Scene) -> Result<()> {
    const LARGE: u64 = 32 * MIB;
    const SMALL: u64 = LARGE / 16;
    let even = (LARGE + SMALL * (scene.ranks - 1)) / scene.ranks;
    let bytes = scene.either(if scene.is_culprit { LARGE } else { SMALL }, even);
    scene.with_file(&[], |file| {
        (0..2 * STEPS).try_for_each(|step| {
            scene.write(file, Access::CollectiveAt(scene.slot(step, LARGE)), bytes)
        })
    })
}

/// Fixed: one block for each rank.
pub fn slow_exchange(scene: &Scene) -> Result<()> {
    let piece = scene.either(8, 4 * MIB);
    write_through_view(scene, &[], piece, piece, 4 * MIB)
}

/// Fixed: every rank aggregates.
pub fn few_aggregators(scene: &Scene) -> Result<()> {
    let aggregators = format!("cb_nodes={}", scene.either(1, scene.ranks));
    // ROMIO takes one aggregator from each host unless `cb_config_list` allows more.
    let hints = [&aggregators, "cb_config_list=*:*", "romio_cb_write=enable"];
    write_through_view(scene, &hints, 256 * KIB, 256 * KIB, 16 * MIB)
}

/// Fixed: the same pieces with no holes between them.
pub fn read_modify_write(scene: &Scene) -> Result<()> {
    write_through_view(scene, &[], KIB, scene.either(8 * KIB, KIB), 4 * MIB)
}

/// Fixed: one call for all the data.
pub fn storm(scene: &Scene) -> Result<()> {
    const CALLS: u64 = 50_000;
    let (calls, bytes) = scene.either((CALLS, 64), (1, CALLS * 64));
    scene.with_file(&[], |file| write_blocks(scene, file, calls, bytes))
}

pub fn like_writes(scene: &Scene) -> Result<()> {
    scene.with_file(&[], |file| write_blocks(scene, file, 2 * STEPS, MIB))
}
