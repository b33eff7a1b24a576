//! What an MPI library does inside its file calls.

use iotrace_format::event::sequence;
use iotrace_format::note::{Note, RankRun, View};
use iotrace_format::{Call, ObjectId};

use crate::machine::{Library, Machine, Share};
use crate::rank::{NO_OFFSET, Rank, WORLD, latest, synchronise};
use crate::world::World;
use crate::{MIB, Seconds};

const COLLECTIVE_BUFFER: u64 = 16 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    pub fn choose<T>(self, read: T, write: T) -> T {
        if self == Self::Read { read } else { write }
    }
}

/// A view in which the ranks take turns: each has `piece` bytes of every `slot * ranks`.
#[derive(Clone, Copy, Debug)]
pub struct Interleaving {
    pub piece: u64,
    pub slot: u64,
}

/// One collective read or write.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub direction: Direction,
    /// From each rank.
    pub bytes: u64,
    /// A world rank that brings this many bytes on top.
    pub surplus: Option<(u32, u64)>,
    /// Spent in the library before any data moves.
    pub setup: Seconds,
}

/// A file that a communicator has open.
pub struct MpiFile {
    pub members: RankRun,
    pub object: ObjectId,
    pub file: ObjectId,
    /// How many ranks access the file for the others when the view interleaves.
    aggregators: u32,
    view: Option<Interleaving>,
    /// How many communicators do the same at the same time.
    rivals: u32,
    collectives: u64,
    position: u64,
}

impl MpiFile {
    /// Without the hint `cb_nodes` there is an aggregator on each host.
    pub fn open(world: &mut World, members: RankRun, name: &str, cb_nodes: Option<u32>) -> Self {
        let machine = world.machine;
        let (file, object) = (world.new_object(), world.new_object());
        let whole_world = members.count == machine.ranks;
        let communicator = if whole_world { WORLD } else { world.new_object() };
        let mut ranks = world.members(members);
        let hosts = ranks.chunk_by(|a, b| machine.host_of(a.number) == machine.host_of(b.number));
        let aggregators = cb_nodes.unwrap_or(hosts.count() as u32).min(members.count);
        for rank in &mut ranks {
            rank.define_file(machine, file, || name.into());
            if !whole_world {
                rank.define_communicator(communicator, members);
            }
            rank.note(|| Note::MpiFile { id: object, file, communicator });
        }
        ranks[0].note(|| hints(machine.library, object, cb_nodes, aggregators));

        let rivals = machine.ranks / members.count;
        let mut opened = Self {
            members,
            object,
            file,
            aggregators,
            view: None,
            rivals,
            collectives: 0,
            position: 0,
        };
        opened.each_asks(
            world,
            Call::MpiFileOpen,
            Call::Open,
            machine.share(machine.ranks).latency,
        );
        opened
    }

    pub fn close(mut self, world: &mut World) {
        self.each_asks(world, Call::MpiFileClose, Call::Close, 2e-5);
    }

    pub fn sync(&mut self, world: &mut World) {
        self.each_asks(world, Call::MpiFileSync, Call::Fsync, world.machine.storage.sync);
    }

    pub fn set_view(&mut self, world: &mut World, view: Interleaving) {
        self.view = Some(view);
        let (machine, mpi_file) = (world.machine, self.object);
        let extent = view.slot * u64::from(self.members.count);
        let (size, piece, gap) = (view.piece, view.piece, extent - view.piece);
        let mut ranks = self.enter(world, Call::MpiFileSetView);
        synchronise(machine, &mut ranks);
        for rank in ranks {
            rank.note(|| Note::View(View { mpi_file, size, extent, piece, gap }));
            rank.leave(NO_OFFSET, 0);
        }
    }

    pub fn transfer(&mut self, world: &mut World, transfer: Transfer) {
        match self.view {
            Some(view) => self.two_phase(world, transfer, view),
            None => self.each_its_own(world, transfer),
        }
    }

    fn enter<'w>(&mut self, world: &'w mut World, call: Call) -> Vec<&'w mut Rank> {
        self.collectives += 1;
        let mut ranks = world.members(self.members);
        for rank in &mut ranks {
            rank.enter(call, self.object, sequence(1, self.collectives));
        }
        ranks
    }

    /// A collective in which the ranks meet and then each makes one POSIX call.
    fn each_asks(&mut self, world: &mut World, call: Call, posix: Call, seconds: Seconds) {
        let machine = world.machine;
        let mut ranks = self.enter(world, call);
        synchronise(machine, &mut ranks);
        for rank in &mut ranks {
            rank.ask(posix, self.file, seconds);
        }
        if call == Call::MpiFileOpen {
            synchronise(machine, &mut ranks);
        }
        for rank in ranks {
            rank.leave(NO_OFFSET, 0);
        }
    }

    /// Blocks that do not interleave need no exchange.
    fn each_its_own(&mut self, world: &mut World, transfer: Transfer) {
        let Transfer { direction, bytes, surplus, setup } = transfer;
        let machine = world.machine;
        let call = direction.choose(Call::MpiFileReadAtAll, Call::MpiFileWriteAtAll);
        let mut ranks = self.enter(world, call);
        if machine.library == Library::Romio || setup > 0.0 {
            synchronise(machine, &mut ranks);
        }
        let (crowded, alone) = (machine.share(machine.ranks), machine.share(1));
        for rank in ranks {
            let extra = surplus.filter(|&(who, _)| who == rank.number).map_or(0, |(_, more)| more);
            let seconds = crowded.transfer(bytes) + extra as f64 / alone.bandwidth;
            rank.now += setup + machine.hop;
            let posix = direction.choose(Call::Pread, Call::Pwrite);
            rank.request(posix, self.file, self.position, bytes + extra, seconds);
            rank.leave(self.position, bytes + extra);
            self.position += bytes + extra;
        }
    }

    /// Each aggregator takes a part of the file, a buffer at a time, and all meet between buffers.
    fn two_phase(&mut self, world: &mut World, transfer: Transfer, view: Interleaving) {
        let Transfer { direction, bytes, setup, .. } = transfer;
        let machine = world.machine;
        let mut ranks =
            self.enter(world, direction.choose(Call::MpiFileReadAll, Call::MpiFileWriteAll));
        synchronise(machine, &mut ranks);

        let (aggregators, pieces) = (u64::from(self.aggregators), bytes.div_ceil(view.piece));
        let extent = pieces * view.slot * ranks.len() as u64;
        let domain = extent.div_ceil(aggregators).next_multiple_of(machine.storage.block_size);
        let share = machine.share(self.aggregators * self.rivals);
        let meeting = machine.rendezvous(ranks.len());
        let mut time = latest(&ranks) + setup + pieces as f64 * machine.per_piece;
        for done in (0..domain).step_by(COLLECTIVE_BUFFER as usize) {
            let mut round_end = time;
            for aggregator in 0..aggregators {
                let start = aggregator * domain + done;
                let length = COLLECTIVE_BUFFER.min(domain - done).min(extent.saturating_sub(start));
                if length == 0 {
                    break;
                }
                let pieces = length as f64 / view.slot as f64;
                let per_piece = machine.per_piece + view.piece as f64 / machine.network_bandwidth;
                let exchange = pieces * per_piece;
                let member = aggregator as usize * ranks.len() / aggregators as usize;
                let rank = &mut *ranks[member];
                rank.now = time + direction.choose(0.0, exchange);
                self.access(machine, rank, direction, (self.position + start, length), share);
                round_end = round_end.max(rank.now + direction.choose(exchange, 0.0));
            }
            time = round_end + meeting;
        }
        self.position += extent;
        for rank in &mut ranks {
            rank.now = time;
        }
        synchronise(machine, &mut ranks);
        for rank in ranks {
            rank.leave(NO_OFFSET, bytes);
        }
    }

    /// An aggregator reads or writes one buffer. Holes in it must be read before it is written.
    fn access(
        &self,
        machine: &Machine,
        rank: &mut Rank,
        direction: Direction,
        (offset, length): (u64, u64),
        share: Share,
    ) {
        let has_holes = self.view.is_some_and(|view| view.piece < view.slot);
        if has_holes && direction == Direction::Write {
            rank.request(Call::Pread, self.file, offset, length, share.transfer(length));
        }
        let call = match machine.library {
            Library::Ompio if !has_holes => direction.choose(Call::Pread, Call::AioWrite),
            _ => direction.choose(Call::Pread, Call::Pwrite),
        };
        rank.request(call, self.file, offset, length, share.transfer(length));
    }
}

fn hints(library: Library, mpi_file: ObjectId, cb_nodes: Option<u32>, aggregators: u32) -> Note {
    let pair = |key: &str, value: &dyn ToString| (key.into(), value.to_string().into());
    let requested = cb_nodes.iter().map(|count| pair("cb_nodes", count)).collect();
    let effective = match library {
        Library::Romio => vec![
            pair("cb_buffer_size", &COLLECTIVE_BUFFER),
            pair("cb_nodes", &aggregators),
            pair("romio_cb_read", &"automatic"),
            pair("romio_cb_write", &"automatic"),
            pair("romio_ds_write", &"automatic"),
        ],
        Library::Ompio => Vec::new(),
    };
    Note::Hints { mpi_file, requested, effective }
}
