//! Merges the processes' notes on datasets, regions, call sites and layouts.

use std::hash::Hash;

use iotrace_format::note::Note;
use iotrace_format::{ObjectId, dataset, lustre};
use rustc_hash::FxHashMap;

use super::objects::Table;
use crate::model::program::{Dataset, Frame, Module, Region, Site, volume};
use crate::model::{Call, Component, DatasetId, FileId, Object, RegionId, Run, Text};

/// How many distinct ways of transfer are kept for a dataset.
const MODES: usize = 16;
/// HDF5's limit. Work on a chunk's shape grows with the square of this.
const DIMENSIONS: usize = 32;

#[derive(Default)]
pub struct Merger {
    datasets: FxHashMap<(FileId, dataset::Dataset), usize>,
    regions: FxHashMap<Region, usize>,
    modules: FxHashMap<Module, usize>,
    stacks: FxHashMap<Vec<Frame>, usize>,
    sites: FxHashMap<Site, u64>,
    /// What the ids of the process at hand stand for, and its counts of samples.
    own_modules: FxHashMap<ObjectId, usize>,
    own_stacks: FxHashMap<ObjectId, usize>,
    own_sites: FxHashMap<Site, u64>,
}

/// When a note is to be taken in, among those of [`super::objects`]: after what it refers to.
pub fn order(note: &Note) -> Option<(u8, ObjectId)> {
    match note {
        Note::Module { id, .. } | Note::Region { id, .. } => Some((0, *id)),
        Note::Dataset { id, .. } | Note::Stack { id, .. } => Some((1, *id)),
        _ => None,
    }
}

fn place<T: Clone + Eq + Hash>(
    places: &mut FxHashMap<T, usize>,
    list: &mut Vec<T>,
    item: T,
) -> usize {
    *places.entry(item).or_insert_with_key(|item| {
        list.push(item.clone());
        list.len() - 1
    })
}

fn keep_larger(kept: &mut Vec<u64>, other: Vec<u64>, rank: usize) {
    if other.len() == rank && (kept.is_empty() || volume(&other) > volume(kept)) {
        *kept = other;
    }
}

fn component(noted: lustre::Component) -> Component {
    Component {
        start: noted.start,
        end: Some(noted.end).filter(|&end| end != u64::MAX),
        stripe_size: noted.stripe_size,
        stripe_count: noted.stripe_count.unwrap_or(Component::NOT_CHOSEN),
    }
}

impl Merger {
    /// `None` if the note refers to one that was lost, or is not for us.
    pub fn note(&mut self, run: &mut Run, table: &mut Table, note: Note) -> Option<()> {
        let program = &mut run.program;
        let dataset_at = |id| match table.get(id)?.0 {
            Object::Dataset(id) => Some(id.index()),
            _ => None,
        };
        match note {
            Note::Dataset { id, file, description } => {
                let file = table.file(file)?;
                let at = self.dataset(&mut program.datasets, file, *description);
                table.set(id, (Object::Dataset(DatasetId::at(at)), Some(file)));
            }
            Note::Extent { dataset, shape } => {
                let known = &mut program.datasets[dataset_at(dataset)?].shape;
                let rank = known.len();
                keep_larger(known, shape, rank);
            }
            Note::Transfer { dataset, mode, block } => {
                let known = &mut program.datasets[dataset_at(dataset)?];
                if !known.modes.contains(&mode) && known.modes.len() < MODES {
                    known.modes.push(mode);
                }
                keep_larger(&mut known.block, block, known.shape.len());
            }
            Note::Region { id, parent, name } => {
                let parent = match table.get(parent)?.0 {
                    Object::Region(parent) => Some(parent),
                    _ => None,
                };
                let region = Region { parent, name: Text(name) };
                let at = place(&mut self.regions, &mut program.regions, region);
                table.set(id, (Object::Region(RegionId::at(at)), None));
            }
            Note::Module { id, module } => {
                self.own_modules.insert(id, place(&mut self.modules, &mut program.modules, module));
            }
            Note::Stack { id, frames } => {
                let frame = |(module, address)| {
                    Some(Frame { module: *self.own_modules.get(&module)?, address })
                };
                let frames = frames.into_iter().map(frame).collect::<Option<_>>()?;
                self.own_stacks.insert(id, place(&mut self.stacks, &mut program.stacks, frames));
            }
            Note::Site { stack, object, call, samples } => {
                let ((object, file), stack) = (table.get(object)?, *self.own_stacks.get(&stack)?);
                let site =
                    Site { file, object, call: Call::from_code(call.into()), stack, samples: 0 };
                let most = self.own_sites.entry(site).or_default();
                *most = samples.max(*most);
            }
            Note::Layout { file, components } => {
                let layout = Vec::from_iter(components.into_iter().map(component));
                let known = &mut run.files[table.file(file)?.index()].layout;
                // Processes look at different times, and the latest view is the most settled.
                let open =
                    |layout: &[Component]| layout.iter().filter(|it| it.count().is_none()).count();
                if known.is_empty() || open(&layout) <= open(known) {
                    *known = layout;
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn dataset(&mut self, all: &mut Vec<Dataset>, file: FileId, noted: dataset::Dataset) -> usize {
        let at = *self.datasets.entry((file, noted.identity())).or_insert(all.len());
        let dataset::Dataset { name, shape, element_size, storage, chunk, filters } = noted;
        match all.get_mut(at) {
            Some(known) => {
                let rank = known.shape.len();
                keep_larger(&mut known.shape, shape, rank);
            }
            None => all.push(Dataset {
                file,
                name: Text(name),
                chunk: if chunk.len() == shape.len() && shape.len() <= DIMENSIONS {
                    chunk
                } else {
                    Vec::new()
                },
                shape,
                element_size,
                storage,
                filters: filters.into_iter().map(|(number, name)| (number, Text(name))).collect(),
                ..Dataset::default()
            }),
        }
        at
    }

    pub fn end_process(&mut self) {
        for (site, samples) in std::mem::take(&mut self.own_sites) {
            let sum = self.sites.entry(site).or_default();
            *sum = sum.saturating_add(samples);
        }
        (self.own_modules, self.own_stacks) = Default::default();
    }

    pub fn finish(self, run: &mut Run) {
        let sites = self.sites.into_iter().map(|(site, samples)| Site { samples, ..site });
        run.program.sites = sites.collect();
        run.program.sites.sort_unstable();
        for file in run.files.iter_mut().filter(|file| !file.layout.is_empty()) {
            file.file_system.get_or_insert_default().name = "lustre".into();
        }
    }
}
