//! Adds to a change the work of operations that goes with the calls which it removes.

use std::collections::BTreeMap;

use super::Depth;
use super::change::Change;
use crate::case::Case;
use crate::timeline::{Activity, Kind, Volume};

/// What an operation's work between its file calls is taken to be for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goes {
    /// Bytes that do not move are not converted, compressed or parsed.
    WithBytes,
    /// The same for bytes that a library moved unasked: its caller did no work for those.
    OnlyCoding,
    /// Fewer files need less setting up, but their bytes as much decoding.
    WithFiles,
}

impl Change {
    pub(super) fn add_work(&mut self, case: &Case) {
        let Some(goes) = self.cures.iter().find_map(|cure| cure.work) else { return };
        let timeline = case.timeline;
        let measure = |it: Volume| if goes == Goes::WithFiles { it.opens } else { it.moved() };
        // By operation and process: how much of it each cure removes.
        let mut removed = BTreeMap::<_, BTreeMap<usize, f64>>::new();
        for (number, cure) in self.cures.iter().enumerate() {
            for (&at, keep) in &cure.keeps {
                let it = &timeline.activities[at];
                let kept: f32 = case.prices()[at].iter().zip(keep).map(|it| it.0 * it.1).sum();
                let gone = measure(Volume::of(it)) * f64::from(1.0 - kept);
                for (operation, share) in timeline.operations_of(it).filter(|_| gone > 0.0) {
                    *removed
                        .entry((operation, it.process))
                        .or_default()
                        .entry(number)
                        .or_default() += gone * share;
                }
            }
        }
        let key = |it: &Activity| Some((it.doing.operation?, it.process));
        for (key, mut work) in case.grouped(|it| key(it).filter(|it| removed.contains_key(it))) {
            let (volume, cures) = (timeline.use_by(key.0, key.1).volume, &removed[&key]);
            let mut share = cures.values().sum::<f64>() / measure(volume);
            work.retain(|it| goes != Goes::OnlyCoding || it.doing.kind != Kind::Operation);
            if goes == Goes::WithFiles {
                work.retain(|it| matches!(it.doing.kind, Kind::Operation | Kind::Library));
                let nanos: f64 = work.iter().map(|it| it.nanos).sum();
                share *= volume.setting_up(nanos) / nanos.max(1.0);
            }
            // It explains most of that parsing or compressing.
            if goes != Goes::WithFiles && 2.0 * share > 1.0 && !work.is_empty() {
                self.depth = Depth::Cause;
            }
            // Shares in several cures would multiply, so the largest cure gets all.
            let largest = cures.iter().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |it| *it.0);
            work.into_iter().for_each(|it| self.cures[largest].shorten(it, share));
        }
    }
}
