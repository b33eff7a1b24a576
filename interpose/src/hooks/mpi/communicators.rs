//! Names communicators and windows by their members, which every rank works out alike on its own.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use iotrace_format::ObjectId;
use iotrace_format::note::{Communicator, Note, RankRun};

use super::abi::{self, Abi, Handle, query};
use super::{Outermost, world};
use crate::process::Session;
use crate::record::objects;
use crate::sys::table::Table;

/// Translating a rank may search the whole world, so a larger group is known by a sample.
const TRANSLATED_WHOLE: u32 = 1024;
const SAMPLE: u32 = 64;

static COMMUNICATORS: Table<Member, 4096> = Table::new();
static WINDOWS: Table<Member, 4096> = Table::new();
/// A cache of the first table for calls that need only the id, which lies below the handle.
static IDS: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
const ID_BITS: u32 = ObjectId::LIMIT.ilog2();
/// How many threads are freeing a communicator or a window.
static FREEING: AtomicUsize = AtomicUsize::new(0);

/// The world ranks of each communicator by its id, which outlives its handles.
static MEMBERS: Table<&[RankRun], 4096> = Table::new();
/// How many runs of ranks that table holds, and may hold.
static RUNS: AtomicUsize = AtomicUsize::new(0);
const MOST_RUNS: usize = 1 << 14;

/// This process as a member of a communicator.
#[derive(Clone, Copy, Default)]
pub struct Member {
    /// `NONE` for an intercommunicator, or one with ranks from outside the world.
    pub id: ObjectId,
    pub rank: u32,
}

mpi_hooks! {
    MPI_Comm_free (comm: *mut u8) = |call| { forget_communicator(comm); freeing(call) };
    MPI_Comm_disconnect (comm: *mut u8) = |call| { forget_communicator(comm); freeing(call) };
    MPI_Win_free (window: *mut u8) = |call| { forget_window(window); freeing(call) };
}

pub unsafe fn forget_communicator(handle: *mut u8) {
    // SAFETY: the caller passes the program's handle.
    unsafe { forget(&COMMUNICATORS, handle) }
}

pub unsafe fn forget_window(handle: *mut u8) {
    // SAFETY: the caller passes the program's handle.
    unsafe { forget(&WINDOWS, handle) }
}

unsafe fn forget(table: &Table<Member, 4096>, handle: *mut u8) {
    if let Some(abi) = world::abi().filter(|_| !handle.is_null()) {
        // SAFETY: the program passes its handle.
        let handle = unsafe { abi.handle_at(handle, 0) };
        table.take(handle);
        cached_id(handle).store(0, Relaxed);
    }
}

/// An attribute's callback may use the handle that is being freed, so none is remembered meanwhile.
fn freeing(call: impl FnOnce() -> c_int) -> c_int {
    struct Freeing;
    impl Drop for Freeing {
        fn drop(&mut self) {
            FREEING.fetch_sub(1, Relaxed);
        }
    }
    FREEING.fetch_add(1, Relaxed);
    let _freeing = Freeing;
    call()
}

fn remember(table: &Table<Member, 4096>, handle: Handle, member: Member) -> Member {
    if FREEING.load(Relaxed) == 0 {
        table.insert(handle, member);
    }
    member
}

/// A group that is freed when dropped.
pub struct Group(Handle);

impl Group {
    pub fn from(make: impl FnOnce(*mut Handle) -> Option<c_int>) -> Option<Self> {
        query(make).map(Self)
    }

    /// This process's rank, and the size.
    pub fn place(&self) -> Option<(u32, u32)> {
        // SAFETY: the group is valid.
        let (rank, size) = unsafe {
            (
                query(|rank| abi::PMPI_Group_rank(self.0, rank))?,
                query(|size| abi::PMPI_Group_size(self.0, size))?,
            )
        };
        Some((rank.try_into().ok()?, size.try_into().ok()?))
    }

    /// `None` if one of the ranks is not in `other`.
    fn translate(&self, ranks: &[c_int], other: &Self) -> Option<Vec<u32>> {
        let mut out = vec![0; ranks.len()];
        // SAFETY: both arrays have the length given.
        let code = unsafe {
            abi::PMPI_Group_translate_ranks(
                self.0,
                ranks.len() as c_int,
                ranks.as_ptr(),
                other.0,
                out.as_mut_ptr(),
            )
        };
        (code? == abi::SUCCESS)
            .then(|| out.into_iter().map(|rank| rank.try_into().ok()).collect())?
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the group is ours.
        unsafe { abi::PMPI_Group_free(&mut self.0) };
    }
}

#[inline(always)]
fn cached_id(comm: Handle) -> &'static AtomicU64 {
    abi::entry_for(&IDS, comm)
}

/// The id of [`of_communicator`], in a few instructions.
#[inline(always)]
pub fn id(mpi: &Outermost, comm: Handle) -> ObjectId {
    let id = cached_id(comm).load(Relaxed) ^ (mpi.abi.clean(comm) as u64) << ID_BITS;
    if id < ObjectId::LIMIT.into() {
        ObjectId(id as u32)
    } else {
        cache(mpi.abi, mpi.session, comm)
    }
}

#[cold]
#[inline(never)]
fn cache(abi: &Abi, session: &'static Session, comm: Handle) -> ObjectId {
    let (id, comm) = (member(abi, session, comm).id, abi.clean(comm));
    if COMMUNICATORS.get(comm).is_some() {
        cached_id(comm).store((comm as u64) << ID_BITS | u64::from(id.0), Relaxed);
    }
    id
}

pub fn of_communicator(mpi: &Outermost, comm: Handle) -> Member {
    member(mpi.abi, mpi.session, comm)
}

fn member(abi: &Abi, session: &'static Session, comm: Handle) -> Member {
    let comm = abi.clean(comm);
    COMMUNICATORS.get(comm).unwrap_or_else(|| first_use(abi, session, comm))
}

#[cold]
fn first_use(abi: &Abi, session: &'static Session, comm: Handle) -> Member {
    if !abi.may_be_communicator(comm) || !world::is_running() {
        return Member::default();
    }
    // SAFETY: the program is about to use the same handle.
    let group = unsafe {
        let inter = query(|inter| abi::PMPI_Comm_test_inter(comm, inter));
        (inter == Some(0)).then(|| Group::from(|group| abi::PMPI_Comm_group(comm, group))).flatten()
    };
    let member = group
        .and_then(|group| describe(abi, session, &group, comm == abi.world, 0))
        .unwrap_or_default();
    remember(&COMMUNICATORS, comm, member)
}

pub fn of_window(mpi: &Outermost, window: Handle) -> Member {
    let window = mpi.abi.clean(window);
    WINDOWS.get(window).unwrap_or_else(|| {
        if !mpi.abi.may_be_window(window) || !world::is_running() {
            return Member::default();
        }
        // SAFETY: the program is about to use the same handle.
        let group = Group::from(|group| unsafe { abi::PMPI_Win_get_group(window, group) });
        // Fences need not be ordered with the collectives of the same ranks, so they count apart.
        let member = group
            .and_then(|group| describe(mpi.abi, mpi.session, &group, false, 1))
            .unwrap_or_default();
        remember(&WINDOWS, window, member)
    })
}

fn describe(
    abi: &Abi,
    session: &'static Session,
    group: &Group,
    is_world: bool,
    kind: u32,
) -> Option<Member> {
    let (rank, size) = group.place()?;
    let whole = size <= TRANSLATED_WHOLE;
    let spread = |step: u32| (u64::from(step) * u64::from(size - 1) / u64::from(SAMPLE - 1)) as u32;
    let asked: Vec<u32> =
        if whole { (0..size).collect() } else { (0..SAMPLE).map(spread).collect() };
    let ranks = if is_world {
        asked
    } else {
        group.translate(
            &asked.iter().map(|&rank| rank as c_int).collect::<Vec<_>>(),
            &world::group(abi)?,
        )?
    };
    let key =
        iotrace_format::hash([kind, size].iter().chain(&ranks).flat_map(|rank| rank.to_le_bytes()));
    let id = objects::intern(session, &("communicator", key), |id| {
        let members = match (is_world, whole) {
            (true, _) => vec![RankRun { first: 0, count: size, stride: 1 }],
            (false, true) => runs(&ranks),
            (false, false) => Vec::new(),
        };
        Note::Communicator(Communicator { id, key, size, rank, members })
    });
    if id == ObjectId::OVERFLOW {
        return None;
    }
    if MEMBERS.get(id.0 as usize).is_none() && RUNS.load(Relaxed) < MOST_RUNS {
        let members =
            if whole { runs(&ranks) } else { Vec::from_iter(even_run(size, &ranks, spread)) };
        RUNS.fetch_add(members.len().max(1), Relaxed);
        MEMBERS.insert(id.0 as usize, Box::leak(members.into_boxed_slice()));
    }
    Some(Member { id, rank })
}

/// The members of a large group, if its sample shows them to be evenly spaced in the world.
fn even_run(size: u32, sample: &[u32], place: impl Fn(u32) -> u32) -> Option<RankRun> {
    let (first, last) = (i64::from(*sample.first()?), i64::from(*sample.last()?));
    let stride = (last - first).checked_div(i64::from(size) - 1)?;
    let fits = |(step, &rank)| i64::from(rank) == first + stride * i64::from(place(step));
    let run = RankRun { first: first as u32, count: size, stride: stride as i32 };
    (0..).zip(sample).all(fits).then_some(run)
}

/// The world rank of a communicator's `rank`. It asks MPI nothing, so the handle may be gone.
pub fn world_rank(id: ObjectId, mut rank: u32) -> Option<u32> {
    for run in MEMBERS.get(id.0 as usize)? {
        match rank.checked_sub(run.count) {
            Some(beyond) => rank = beyond,
            None => return Some(run.first.wrapping_add(rank.wrapping_mul(run.stride as u32))),
        }
    }
    None
}

fn runs(ranks: &[u32]) -> Vec<RankRun> {
    let mut runs: Vec<RankRun> = Vec::new();
    for &rank in ranks {
        let distance = |run: &RankRun| i64::from(rank) - i64::from(run.first);
        match runs.last_mut() {
            Some(run) if run.count == 1 => (run.stride, run.count) = (distance(run) as i32, 2),
            Some(run) if distance(run) == i64::from(run.stride) * i64::from(run.count) => {
                run.count += 1
            }
            _ => runs.push(RankRun { first: rank, count: 1, stride: 1 }),
        }
    }
    runs
}
