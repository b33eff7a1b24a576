//! Decides which of a process's blocks and folds count, in which order, and whether any is missing.

use std::io;

use iotrace_format::fold::Fold;
use iotrace_format::frame::{COLLECTOR, Header, Kind};
use rustc_hash::FxHashSet;

use super::index::{Frames, Pieces, Place};

pub struct Blocks {
    /// Blocks of events and folds, so that each thread's events are in order.
    pub places: Vec<Place>,
    /// A frame was damaged, and no other copy makes up for it.
    pub damaged: bool,
    /// A number between the first block and the last is not there.
    pub has_gap: bool,
}

pub fn resolve(frames: &Frames, pieces: &Pieces, buffer: &mut Vec<u8>) -> io::Result<Blocks> {
    let position = |place: &Place| (place.piece, place.offset);
    let mut candidates = Vec::from_iter(frames.of_kind(Kind::Fold));
    candidates.sort_by_key(|place| position(place));

    let (mut covered, mut folds, mut damaged) = (FxHashSet::default(), Vec::new(), false);
    for place in candidates {
        pieces.read(place, buffer)?;
        match Fold::parse(buffer) {
            Ok(fold) if !fold.covered.iter().any(|number| covered.contains(number)) => {
                covered.extend(fold.covered);
                folds.push(*place);
            }
            // Its blocks would count twice. What only it holds shows as a gap.
            Ok(_) => {}
            Err(_) => damaged = true,
        }
    }

    let loose = frames.of_kind(Kind::Events).filter(|place| !covered.contains(&place.number));
    let mut places = Vec::from_iter(loose.chain(&folds).copied());
    // A fold's number says nothing of its order, but its place in the file does.
    places.sort_by_cached_key(|place| {
        let folds_before = folds.partition_point(|fold| position(fold) < position(place));
        (folds_before, place.kind == Kind::Fold, place.number)
    });

    let made_up_for = |torn: &Header| {
        let copy = |kind| {
            let key = |place: &Place| (place.kind, place.number);
            let found = frames.places.binary_search_by_key(&(kind, torn.number), key);
            found.ok().map(|at| frames.places[at])
        };
        match torn.kind {
            None | Some(Kind::Owner) => true,
            _ if covered.contains(&torn.number) || torn.number == COLLECTOR => true,
            // Its blocks stayed in the spool, and were delivered as they are.
            Some(Kind::Fold) => copy(Kind::Events).is_some(),
            Some(kind) => copy(kind).is_some_and(|copy| copy.length >= torn.length),
        }
    };
    damaged |= !frames.torn.iter().all(made_up_for);

    let mut numbers = covered;
    numbers.extend(frames.places.iter().map(|place| place.number));
    numbers.remove(&COLLECTOR);
    let has_gap = numbers.iter().any(|&number| number as usize >= numbers.len());
    Ok(Blocks { places, damaged, has_gap })
}
