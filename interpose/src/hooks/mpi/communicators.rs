//! Names communicators and windows by their members, which every rank works out alike on its own.

use std::ffi::c_int;

use iotrace_format::ObjectId;
use iotrace_format::note::{Communicator, Note, RankRun};

use super::abi::{self, Handle, query};
use super::{Outermost, world};
use crate::record::objects;
use crate::sys::table::Table;

/// Translating a rank may search the whole world, so a larger group is known by a sample.
const TRANSLATED_WHOLE: u32 = 1024;
const SAMPLE: u32 = 64;

static COMMUNICATORS: Table<Member, 4096> = Table::new();
static WINDOWS: Table<Member, 4096> = Table::new();

/// This process as a member of a communicator.
#[derive(Clone, Copy, Default)]
pub struct Member {
    /// `NONE` for an intercommunicator, or one with ranks from outside the world.
    pub id: ObjectId,
    pub rank: u32,
    pub size: u32,
}

mpi_hooks! {
    MPI_Comm_free (comm: *mut u8) = |call| { forget(&COMMUNICATORS, comm); call() };
    MPI_Comm_disconnect (comm: *mut u8) = |call| { forget(&COMMUNICATORS, comm); call() };
    MPI_Win_free (window: *mut u8) = |call| { forget(&WINDOWS, window); call() };
}

unsafe fn forget(table: &Table<Member, 4096>, handle: *mut u8) {
    if let Some(abi) = world::abi().filter(|_| !handle.is_null()) {
        // SAFETY: the program passes its handle.
        table.take(unsafe { abi.handle_at(handle, 0) });
    }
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
pub fn of_communicator(mpi: &Outermost, comm: Handle) -> Member {
    let comm = mpi.abi.clean(comm);
    COMMUNICATORS.get(comm).unwrap_or_else(|| first_use(mpi, comm))
}

#[cold]
fn first_use(mpi: &Outermost, comm: Handle) -> Member {
    if comm == mpi.abi.comm_null || comm == 0 || !world::is_running() {
        return Member::default();
    }
    // SAFETY: the program is about to use the same handle.
    let group = unsafe {
        let inter = query(|inter| abi::PMPI_Comm_test_inter(comm, inter));
        (inter == Some(0)).then(|| Group::from(|group| abi::PMPI_Comm_group(comm, group))).flatten()
    };
    let member =
        group.and_then(|group| describe(mpi, &group, comm == mpi.abi.world, 0)).unwrap_or_default();
    COMMUNICATORS.insert(comm, member);
    member
}

pub fn of_window(mpi: &Outermost, window: Handle) -> Member {
    let window = mpi.abi.clean(window);
    WINDOWS.get(window).unwrap_or_else(|| {
        // SAFETY: the program is about to use the same handle.
        let group = Group::from(|group| unsafe { abi::PMPI_Win_get_group(window, group) });
        // Fences need not be ordered with the collectives of the same ranks, so they count apart.
        let member = group.and_then(|group| describe(mpi, &group, false, 1)).unwrap_or_default();
        WINDOWS.insert(window, member);
        member
    })
}

fn describe(mpi: &Outermost, group: &Group, is_world: bool, kind: u32) -> Option<Member> {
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
            &world::group(mpi.abi)?,
        )?
    };
    let key =
        iotrace_format::hash([kind, size].iter().chain(&ranks).flat_map(|rank| rank.to_le_bytes()));
    let id = objects::intern(mpi.session, &("communicator", key), |id| {
        let members = match (is_world, whole) {
            (true, _) => vec![RankRun { first: 0, count: size, stride: 1 }],
            (false, true) => runs(&ranks),
            (false, false) => Vec::new(),
        };
        Note::Communicator(Communicator { id, key, size, rank, members })
    });
    (id != ObjectId::OVERFLOW).then_some(Member { id, rank, size })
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
