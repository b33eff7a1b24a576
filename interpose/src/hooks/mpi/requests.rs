//! Finds the end of split and nonblocking file calls. With none in flight, waits cost one load.

use std::ffi::c_int;

use iotrace_format::{Call, Event, Op};

use super::abi::{Handle, SUCCESS, Status};
use super::transfer::bytes_read;
use super::{Outermost, recorded, world};
use crate::record;
use crate::sys::clock;
use crate::sys::table::Table;

/// Spans in flight, by request and by file.
static REQUESTS: Table<Event, 16384> = Table::new();
static SPLITS: Table<Event, 1024> = Table::new();

type Requests = *mut u8;
type Int = *mut c_int;

/// Where a call puts the status of a request that it completes.
#[derive(Clone, Copy)]
enum Statuses {
    One,
    /// At the request's index.
    Each,
    /// At the place of the request's index in a list, whose length comes first.
    Listed(Int, Int),
}

mpi_hooks! {
    MPI_Wait (request: Requests, status: Status)
        = |_, real| complete(true, request, 1, Statuses::One, status, |status| real(request, status));
    MPI_Test (request: Requests, done: Int, status: Status)
        = |_, real| complete(false, request, 1, Statuses::One, status, |status| real(request, done, status));
    MPI_Waitany (count: c_int, list: Requests, index: Int, status: Status)
        = |_, real| complete(true, list, count, Statuses::One, status, |status| real(count, list, index, status));
    MPI_Testany (count: c_int, list: Requests, index: Int, done: Int, status: Status)
        = |_, real| complete(false, list, count, Statuses::One, status, |status| real(count, list, index, done, status));
    MPI_Waitall (count: c_int, list: Requests, status: Status)
        = |_, real| complete(true, list, count, Statuses::Each, status, |status| real(count, list, status));
    MPI_Testall (count: c_int, list: Requests, done: Int, status: Status)
        = |_, real| complete(false, list, count, Statuses::Each, status, |status| real(count, list, done, status));
    MPI_Waitsome (count: c_int, list: Requests, done: Int, indices: Int, status: Status)
        = |_, real| complete(true, list, count, Statuses::Listed(done, indices), status, |status| real(count, list, done, indices, status));
    MPI_Testsome (count: c_int, list: Requests, done: Int, indices: Int, status: Status)
        = |_, real| complete(false, list, count, Statuses::Listed(done, indices), status, |status| real(count, list, done, indices, status));
    MPI_Request_free (request: Requests) = |call| free(request, call);
}

/// With no room to wait in, a span is counted at once and ends with its start call.
pub fn expect(request: Handle, span: Event) {
    if !REQUESTS.insert(request, span) {
        record::leaf(span);
    }
}

pub fn expect_split(file: Handle, span: Event) {
    if !SPLITS.insert(file, span) {
        record::leaf(span);
    }
}

fn finish(span: Event, code: c_int, bytes: u64) {
    let bytes = if code == SUCCESS { bytes } else { 0 };
    record::leaf(Event { end: clock::now(), bytes, error: code as u32, ..span });
}

pub fn end_split(file: Handle, call: impl FnOnce() -> c_int) -> c_int {
    let Some(_mpi) = Outermost::enter() else { return call() };
    let Some(span) = SPLITS.take(file) else { return call() };
    let code = recorded(Call::CollectiveWait, span.object, span.aux, call, |event| event);
    finish(span, code, span.bytes);
    code
}

/// Nobody will learn when the call ends, so it is counted now.
unsafe fn free(request: Requests, call: impl FnOnce() -> c_int) -> c_int {
    if let Some(abi) = world::abi().filter(|_| !REQUESTS.is_empty() && !request.is_null())
        // SAFETY: the program passes its request.
        && let Some(span) = REQUESTS.take(unsafe { abi.handle_at(request, 0) })
    {
        finish(span, SUCCESS, span.bytes);
    }
    call()
}

#[inline(always)]
unsafe fn complete(
    waits: bool,
    list: Requests,
    count: c_int,
    layout: Statuses,
    status: Status,
    call: impl Fn(Status) -> c_int,
) -> c_int {
    if REQUESTS.is_empty() || list.is_null() {
        return call(status);
    }
    // SAFETY: the program's own arguments.
    unsafe { complete_ours(waits, list, count.max(0) as usize, layout, status, &call) }
}

unsafe fn complete_ours(
    waits: bool,
    list: Requests,
    count: usize,
    layout: Statuses,
    mut status: Status,
    call: &dyn Fn(Status) -> c_int,
) -> c_int {
    let Some(mpi) = Outermost::enter() else { return call(status) };
    // SAFETY: the program passes `count` requests.
    let handle = |index| unsafe { mpi.abi.handle_at(list, index) };
    // They leave the table first, since MPI may give a completed handle to another thread at once.
    let ours: Vec<_> = (0..count)
        .filter_map(|index| Some((index, handle(index), REQUESTS.take(handle(index))?)))
        .collect();
    let Some(&(_, _, first)) = ours.iter().min_by_key(|(_, _, span)| !span.call.is_collective())
    else {
        return call(status);
    };
    // What MPI reports for a collective read that did not block is not to be relied on.
    let measured = |span: &Event| span.call.op() == Op::Read && !span.call.is_collective();
    let mut own_statuses = Vec::new();
    if status.addr() == mpi.abi.status_ignore && ours.iter().any(|(_, _, span)| measured(span)) {
        own_statuses.resize(count, super::abi::StatusBuffer::default());
        status = own_statuses.as_mut_ptr().cast();
    }
    let phase = if first.call.is_collective() { Call::CollectiveWait } else { Call::RequestWait };
    let entered =
        (if waits { record::enter } else { record::enter_quietly })(phase, first.object, first.aux);
    let code = call(status);
    let is_done = |&(index, before, _): &(usize, Handle, Event)| handle(index) != before;
    if waits || ours.iter().any(is_done) {
        let event = entered.until_now();
        entered.leave(event);
    } else {
        entered.leave_quietly();
    }
    for pending @ (index, request, span) in ours {
        if !is_done(&pending) {
            expect(request, span);
            continue;
        }
        // SAFETY: the call has succeeded, so it filled the list and this request's status.
        let got = (measured(&span) && code == SUCCESS).then(|| unsafe {
            let place = match layout {
                Statuses::One => 0,
                Statuses::Each => index,
                Statuses::Listed(length, indices) => {
                    (0..*length as usize).find(|&at| *indices.add(at) as usize == index)?
                }
            };
            Some(bytes_read(mpi.abi, status.add(place * mpi.abi.status_size), span.bytes))
        });
        finish(span, code, got.flatten().unwrap_or(span.bytes));
    }
    code
}
