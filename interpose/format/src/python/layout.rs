//! Where each version of CPython keeps what is needed, in a 64-bit build with the global lock.
//!
//! The numbers are `offsetof` the named fields, by CPython's headers.

use super::lines::Table;

/// `PyObject.ob_refcnt` and `.ob_type`
pub const REFERENCES: u64 = 0;
pub const TYPE: u64 = 8;
/// The length of `bytes` and of `str`.
pub const LENGTH: u64 = 16;
/// `PyBytesObject.ob_sval`
pub const BYTES: u64 = 32;
/// `PyASCIIObject.state`
pub const TEXT_STATE: u64 = 32;
/// `PyThreadState.next` and `.interp`
pub const NEXT_THREAD: u64 = 8;
pub const THREADS_INTERPRETER: u64 = 16;

/// `CO_GENERATOR`, `CO_COROUTINE` and `CO_ASYNC_GENERATOR`
pub const YIELDS: i32 = 0x20 | 0x80 | 0x200;

/// A field of a large structure, which may move within a version.
#[derive(Clone, Copy)]
pub enum Offset {
    Fixed(u64),
    /// `_Py_DebugOffsets`, at the start of `_PyRuntime`, has it here.
    Published(u64),
}

/// How a frame says where it stands.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// `f_lasti`, which counts in units of this many bytes.
    Index { at: u64, unit: i64 },
    /// `prev_instr` or `instr_ptr`, which points into the code object's `co_code_adaptive`.
    Pointer { at: u64, first: u64 },
}

pub struct Layout {
    /// `_PyRuntimeState.interpreters.head`
    pub interpreters: Offset,
    /// `PyInterpreterState.tstate_head` or `.threads.head`
    pub threads: Offset,
    /// `PyThreadState.thread_id`
    pub pthread: u64,
    /// The pointers that lead from a thread's state to its innermost frame.
    pub to_frame: &'static [u64],

    /// Of a frame: `f_back` or `previous`; `f_code` or `f_executable`.
    pub caller: u64,
    pub code: u64,
    pub instruction: Instruction,
    /// `owner`, where the interpreter puts frames of its own among those of code.
    pub owner: Option<u64>,

    /// Of a code object: `co_flags`, `co_firstlineno`, `co_filename`, `co_qualname` or `co_name`,
    /// its lines.
    pub flags: u64,
    pub first_line: u64,
    pub file: u64,
    pub name: u64,
    pub lines: (u64, Table),

    /// Where the characters of a `str` begin, if it is ASCII and if it is not.
    pub characters: [u64; 2],
}

const V3_9: Layout = Layout {
    interpreters: Offset::Fixed(32),
    threads: Offset::Fixed(8),
    pthread: 176,
    to_frame: &[24],
    caller: 24,
    code: 32,
    instruction: Instruction::Index { at: 104, unit: 1 },
    owner: None,
    flags: 36,
    first_line: 40,
    file: 104,
    name: 112,
    lines: (120, Table::Starts),
    characters: [48, 72],
};
const V3_10: Layout = Layout {
    instruction: Instruction::Index { at: 96, unit: 2 },
    lines: (120, Table::Ranges),
    ..V3_9
};
const V3_11: Layout = Layout {
    interpreters: Offset::Fixed(40),
    threads: Offset::Fixed(16),
    pthread: 152,
    to_frame: &[56, 8],
    caller: 48,
    instruction: Instruction::Pointer { at: 56, first: 184 },
    flags: 48,
    first_line: 72,
    file: 112,
    name: 128,
    lines: (136, Table::Locations),
    ..V3_10
};
const V3_12: Layout = Layout {
    threads: Offset::Fixed(72),
    pthread: 136,
    to_frame: &[56, 0],
    caller: 8,
    code: 0,
    instruction: Instruction::Pointer { at: 56, first: 192 },
    owner: Some(70),
    first_line: 68,
    characters: [40, 56],
    ..V3_11
};
const V3_13: Layout = Layout {
    interpreters: Offset::Published(40),
    threads: Offset::Published(72),
    pthread: 152,
    to_frame: &[72],
    instruction: Instruction::Pointer { at: 56, first: 200 },
    ..V3_12
};
const V3_14: Layout =
    Layout { instruction: Instruction::Pointer { at: 56, first: 208 }, owner: Some(74), ..V3_13 };

/// That of CPython 3.`minor`.
pub fn of(minor: u64) -> Option<&'static Layout> {
    [&V3_9, &V3_10, &V3_11, &V3_12, &V3_13, &V3_14].get(minor.checked_sub(9)? as usize).copied()
}
