//! A ring that the kernel fills with copies of a thread's stack, one for each period of CPU time
//! or of page faults.
//!
//! It needs no signal and no thread, and goes on filling after its descriptor is closed. The
//! kernel leaves it out of a forked child, and ends it at an `exec`.

use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use iotrace_format::profile::Unsampled;
use rustix::io::Errno;
use rustix::mm::{MapFlags, mmap, munmap};

use super::arch::{self, SAMPLED_REGISTERS};
use super::file::Fd;
use super::memory::READ_WRITE;
use super::unwind::Registers;

/// The start of `struct perf_event_attr`, as Linux 4.1 has it.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_watermark: u32,
    unused: [u32; 7],
    sample_regs_user: u64,
    sample_stack_user: u32,
    clockid: i32,
}

const TYPE_SOFTWARE: u32 = 1;
const TASK_CLOCK: u64 = 1;
const PAGE_FAULTS_MAJ: u64 = 6;
const IOC_REFRESH: usize = 0x2402;
const SAMPLE_TIME_ADDRESS_READ_REGS_STACK: u64 = 1 << 2 | 1 << 3 | 1 << 4 | 1 << 12 | 1 << 13;
const DISABLED: u64 = 1;
/// A user without privileges may not sample the kernel or a hypervisor.
const EXCLUDE_KERNEL_AND_HV: u64 = 1 << 5 | 1 << 6;
/// Nobody waits on a ring, so the kernel is to wake its readers as seldom as it can.
const WATERMARK: u64 = 1 << 14;
const USE_CLOCKID: u64 = 1 << 25;
const FD_CLOEXEC: usize = 1 << 3;
const RECORD_SAMPLE: u32 = 9;
/// Where `data_head` and `data_tail` are in the first page, in words.
const HEAD: usize = 128;
const TAIL: usize = 129;
/// A sample's header, time, address, count and ABI come before its registers, and a size after them.
const WORDS_BEFORE_STACK: u64 = 6 + SAMPLED_REGISTERS.count_ones() as u64;
/// More than a record's bytes beside its stack, with those of a note on lost samples.
const OVERHEAD: usize = 128;

#[derive(Clone, Copy)]
pub enum Counted {
    Nanoseconds,
    MajorFaults,
    /// Only from [`start`] on.
    FirstMajorFaults,
}

/// Starts a ring of [`Counted::FirstMajorFaults`], and those that it leads. After `most` of its
/// samples the kernel stops them all for good, since they cost time even once they are full.
///
/// A ring that joins a running leader may take no sample until the thread next leaves its core.
pub fn start(event: &Fd, most: u64) {
    let arguments = [event.as_fd().as_raw_fd() as usize, IOC_REFRESH, most as usize, 0, 0];
    // SAFETY: this request takes a number, and touches no memory.
    unsafe { arch::system_call(libc::SYS_ioctl, arguments) };
}

pub struct Ring {
    /// A page of the kernel's, then the records.
    words: &'static [AtomicU64],
    size: usize,
    record_size: usize,
    pub period: u64,
}

/// One sample, good until its ring is emptied.
#[derive(Clone, Copy)]
pub struct Copied<'a> {
    pub monotonic_ns: u64,
    /// The time or the faults since the ring was opened.
    pub count: u64,
    /// Where a fault was.
    pub address: usize,
    pub registers: Registers,
    /// Arm's link register.
    pub link: usize,
    ring: &'a Ring,
    stack_at: u64,
    stack_size: u64,
}

impl Copied<'_> {
    /// A word of the stack as it was.
    pub fn word(&self, address: usize) -> Option<usize> {
        let offset = address.checked_sub(self.registers.stack)? as u64;
        (offset.is_multiple_of(8) && offset < self.stack_size & !7)
            .then(|| self.ring.word(self.stack_at + offset) as usize)
    }
}

impl Ring {
    /// For a thread of this process. `size` is a power of two. The descriptor is of use only as the
    /// `leader` of further rings.
    pub fn open(
        (thread, leader): (u32, Option<&Fd>),
        counted: Counted,
        period: u64,
        size: usize,
        record_size: usize,
    ) -> Result<(Self, Fd), Unsampled> {
        let page = super::page_size();
        let size = size.max(page);
        let waits = if matches!(counted, Counted::FirstMajorFaults) { DISABLED } else { 0 };
        let attributes = Attributes {
            kind: TYPE_SOFTWARE,
            size: size_of::<Attributes>() as u32,
            config: if matches!(counted, Counted::Nanoseconds) {
                TASK_CLOCK
            } else {
                PAGE_FAULTS_MAJ
            },
            sample_period: period,
            sample_type: SAMPLE_TIME_ADDRESS_READ_REGS_STACK,
            flags: waits | EXCLUDE_KERNEL_AND_HV | WATERMARK | USE_CLOCKID,
            wakeup_watermark: size as u32,
            sample_regs_user: SAMPLED_REGISTERS,
            sample_stack_user: (record_size - OVERHEAD) as u32,
            clockid: libc::CLOCK_MONOTONIC,
            ..Attributes::default()
        };
        // SAFETY: the kernel only reads the attributes, and a descriptor that it returns is ours.
        let open = || unsafe {
            let (attributes, any) = ((&raw const attributes).expose_provenance(), usize::MAX);
            let group = leader.map_or(any, |it| it.as_fd().as_raw_fd() as usize);
            let arguments = [attributes, thread as usize, any, group, FD_CLOEXEC];
            match arch::system_call(libc::SYS_perf_event_open, arguments) {
                error @ ..0 => Err(Errno::from_raw_os_error(-error as i32)),
                number => Ok(OwnedFd::from_raw_fd(number as i32)),
            }
        };
        let event = Fd::new(open);
        let event = event.map_err(|error| Unsampled::Refused(error.raw_os_error() as u32))?;
        // SAFETY: the kernel picks an unused address, and the mapping lasts until this is dropped.
        let words = unsafe {
            let length = page + size;
            let start = mmap(std::ptr::null_mut(), length, READ_WRITE, MapFlags::SHARED, &event, 0);
            std::slice::from_raw_parts(start.map_err(|_| Unsampled::NoMemory)?.cast(), length / 8)
        };
        Ok((Self { words, size, record_size, period }, event))
    }

    fn word(&self, position: u64) -> u64 {
        let at = self.words.len() - self.size / 8 + (position as usize & (self.size - 1)) / 8;
        self.words.get(at).map_or(0, |word| word.load(Relaxed))
    }

    /// The positions of the records that are waiting.
    pub fn waiting(&self) -> std::ops::Range<u64> {
        let [tail, head] =
            [TAIL, HEAD].map(|at| self.words.get(at).map_or(0, |it| it.load(Acquire)));
        tail..head
    }

    /// Whether the kernel may have dropped samples after these.
    pub fn is_full(&self, waiting: &std::ops::Range<u64>) -> bool {
        waiting.end.saturating_sub(waiting.start) as usize + self.record_size > self.size
    }

    pub fn samples(&self, mut waiting: std::ops::Range<u64>) -> impl Iterator<Item = Copied<'_>> {
        let records = std::iter::from_fn(move || {
            let (at, header) = (waiting.start, self.word(waiting.start));
            waiting.start += header >> 48;
            (at < waiting.start && waiting.start <= waiting.end).then_some((at, header as u32))
        });
        let has_registers = |at: u64| self.word(at + 32) != 0;
        let samples = records.filter(move |&(at, kind)| kind == RECORD_SAMPLE && has_registers(at));
        samples.map(|(at, _)| {
            let field = |index: u64| self.word(at + 8 * index);
            let (registers, link) = arch::sampled_registers(|index| field(5 + index) as usize);
            let (stack_at, room) = (at + 8 * WORDS_BEFORE_STACK, field(WORDS_BEFORE_STACK - 1));
            let stack_size = self.word(stack_at.wrapping_add(room)).min(room);
            let (monotonic_ns, address, count) = (field(1), field(2) as usize, field(3));
            Copied {
                monotonic_ns,
                count,
                address,
                registers,
                link,
                ring: self,
                stack_at,
                stack_size,
            }
        })
    }

    /// Gives the room before a position back to the kernel.
    pub fn empty_until(&self, position: u64) {
        if let Some(tail) = self.words.get(TAIL) {
            tail.store(position, Release);
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and samples borrow from `self`.
        let _ = unsafe { munmap(self.words.as_ptr().cast_mut().cast(), size_of_val(self.words)) };
    }
}
