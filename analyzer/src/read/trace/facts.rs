//! Puts the facts of a process into the run, once its notes have named its objects.

use iotrace_format::fact::{Fact, usage};
use iotrace_format::{ObjectId, hint};

use super::objects::Table;
use crate::model::program::volume;
use crate::model::selection::reach;
use crate::model::{AddedHint, Bytes, Call, FileId, Inside, OpenMode, ProcessId, Run};

/// `None` if the fact is of another kind, or is on an object whose note was lost.
pub fn add(run: &mut Run, process: ProcessId, table: &Table, fact: Fact) -> Option<()> {
    let at = |file: ObjectId| Some(table.file(file)?.index());
    let dataset_at = |dataset| Some(table.get(dataset)?.0.dataset()?.index());
    match fact {
        Fact::Overhead(mut overhead) => {
            let latest = &mut run.processes[process.index()].overhead;
            if latest.as_ref().is_none_or(|it| it.age <= overhead.age) {
                overhead.kinds.truncate(Call::ALL.len());
                *latest = Some(Box::new(overhead));
            }
        }
        Fact::Hints { file, hints } => {
            hints.iter().for_each(|it| add_hint(run, it, table.file(file)))
        }
        Fact::Failed { status } => run.processes[process.index()].exit_status = status,
        Fact::Used { file, usage } => {
            let (file, has) = (&mut run.files[at(file)?], |bit| usage & bit != 0);
            file.opened.sync |= has(usage::SYNC);
            file.opened.data_sync |= has(usage::DATA_SYNC);
            file.opened.direct |= has(usage::DIRECT);
            file.opened.truncate |= has(usage::TRUNCATE);
            file.mapped |= has(usage::MAPPED);
            file.mapped_to_write |= has(usage::MAPPED_TO_WRITE);
        }
        Fact::Size { file, bytes } => {
            let size = &mut run.files[at(file)?].size;
            *size = bytes.max(*size);
        }
        Fact::Renamed { from, to } => {
            let to = table.file(to).filter(|&to| Some(to) != table.file(from))?;
            run.files[at(from)?].renamed_to.push(to);
        }
        Fact::Targets { file, targets } => run.files[at(file)?].place_on(targets),
        Fact::SieveBuffer { file, bytes } => {
            keep_smaller(&mut run.files[at(file)?].sieve_buffer, bytes)
        }
        Fact::ChunkCache { dataset, bytes } => {
            keep_smaller(&mut run.program.datasets[dataset_at(dataset)?].chunk_cache, bytes);
        }
        Fact::Selection { dataset, is_write, selection } => {
            let known = &mut run.program.datasets[dataset_at(dataset)?];
            let block = Vec::from_iter(selection.axes.iter().map(reach));
            (!block.is_empty() && block.len() == known.chunk.len()).then_some(())?;
            if volume(&block) >= volume(&known.block) {
                known.block = block;
            }
            let selections = known.selections[usize::from(is_write)].get_or_insert_default();
            selections.add(selection, &known.chunk);
        }
        Fact::OpenMode { mpi_file, mode } => {
            let known = &mut run.mpi_files[table.mpi_file(mpi_file)?.index()].mode;
            *known = Some(OpenMode(known.map_or(0, |known| known.0) | mode));
        }
        Fact::Inside { mpi_file, sums } => {
            let all = &mut run.mpi_files[table.mpi_file(mpi_file)?.index()].inside;
            if all.last().is_none_or(|&(last, _)| last != process) {
                all.push((process, Inside::default()));
            }
            all.last_mut()?.1.add(&sums);
        }
        Fact::MemoryType { mpi_file, call, buffer } => {
            let (call, class) = (Call::from_code(call.into()), buffer.bytes.checked_ilog2()?);
            let all = &mut run.mpi_files[table.mpi_file(mpi_file)?.index()].buffers;
            match all.iter_mut().find(|it| it.0 == call && it.1.bytes.ilog2() == class) {
                Some(known) if known.1.pieces < buffer.pieces => known.1 = buffer,
                Some(_) => {}
                None => all.push((call, buffer)),
            }
        }
        _ => return None,
    }
    Some(())
}

/// Takes in that a file got a hint; with no file, that it was asked for.
fn add_hint(run: &mut Run, text: &[u8], file: Option<FileId>) {
    let all = &mut run.added_hints;
    for hint in hint::parse(&String::from_utf8_lossy(text)).unwrap_or_default() {
        if let Some(known) = all.iter_mut().find(|known| known.hint == hint) {
            known.files.extend(file);
        } else if all.len() < hint::MOST {
            all.push(AddedHint { hint, files: file.into_iter().collect() });
        }
    }
}

/// Of several opens, that with the smallest buffer is the one that may have suffered.
fn keep_smaller(kept: &mut Option<Bytes>, bytes: Bytes) {
    *kept = Some(kept.map_or(bytes, |kept| kept.min(bytes)));
}
