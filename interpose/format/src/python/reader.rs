//! Reads threads, frames and lines from copies of an interpreter's memory.
//!
//! The memory may be changing, or not be what it is taken for. So no address is trusted, every loop
//! has a bound, and what does not fit together gives `None`.

use super::Owner;
use super::layout::{self, Instruction, Layout, Offset};

/// The outer frames of a deeper stack are left out.
pub const MAX_FRAMES: usize = 256;
const MAX_THREADS: usize = 1024;
const LONGEST_TEXT: u64 = 1024;
const LONGEST_TABLE: u64 = 1 << 20;
/// From this `owner` on, a frame is the interpreter's own and has no line.
const OWNED_BY_INTERPRETER: u8 = 3;

/// Each copy takes a system call, and fields lie close together. A block lies within one page.
const BLOCK: usize = 1024;
const BLOCKS: usize = 13;

/// What a process knows of its CPython, and tells a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interpreter {
    /// The 11 of 3.11.
    pub minor: u64,
    /// The addresses of `_PyRuntime` and `PyCode_Type`.
    pub runtime: u64,
    pub code_type: u64,
    /// Where behind a `pthread_t` the kernel's id of the thread is.
    pub tid_at: u64,
}

impl Interpreter {
    pub fn is_known(&self) -> bool {
        layout::of(self.minor).is_some()
    }
}

/// A code object, and the byte of its instructions that is being run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    code: u64,
    offset: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub file: &'a [u8],
    pub function: &'a [u8],
    pub line: u32,
    pub owner: Owner,
}

/// It remembers what it has copied, so each look takes a new one.
pub struct Reader<'a> {
    interpreter: Interpreter,
    layout: &'static Layout,
    copy: &'a dyn Fn(u64, &mut [u8]) -> bool,
    blocks: [(u64, [u8; BLOCK]); BLOCKS],
}

impl<'a> Reader<'a> {
    /// `copy` fills a buffer from an address, and says whether it could.
    pub fn new(interpreter: Interpreter, copy: &'a dyn Fn(u64, &mut [u8]) -> bool) -> Option<Self> {
        let layout = layout::of(interpreter.minor)?;
        Some(Self { interpreter, layout, copy, blocks: [(0, [0; BLOCK]); BLOCKS] })
    }

    /// The kernel's id and the address of the state of each thread of the newest interpreter.
    /// A thread has no id before it has begun, or once it is dying.
    pub fn threads(&mut self) -> Option<Vec<(Option<u32>, u64)>> {
        let Interpreter { runtime, tid_at, .. } = self.interpreter;
        let interpreter = self.field(runtime, self.layout.interpreters)?;
        let mut state =
            if interpreter == 0 { 0 } else { self.field(interpreter, self.layout.threads)? };
        let mut threads = Vec::new();
        for _ in 0..MAX_THREADS {
            if state == 0 {
                break;
            }
            (self.word(state, layout::THREADS_INTERPRETER)? == interpreter).then_some(())?;
            let tid = self.word(state, self.layout.pthread).and_then(|it| self.int(it, tid_at));
            threads.push((tid.filter(|&tid| tid > 0).map(|tid| tid as u32), state));
            state = self.word(state, layout::NEXT_THREAD)?;
        }
        Some(threads)
    }

    /// The frames of the thread with this state, innermost first.
    pub fn frames(&mut self, state: u64) -> Option<Vec<Frame>> {
        let (layout, mut frames) = (self.layout, Vec::new());
        let mut frame = layout.to_frame.iter().try_fold(state, |it, &at| self.word(it, at))?;
        for _ in 0..MAX_FRAMES {
            if frame == 0 {
                break;
            }
            let owner = layout.owner.map_or(Some(0), |at| self.byte(frame, at))?;
            if owner < OWNED_BY_INTERPRETER {
                // From 3.14 the lowest bits are a tag.
                let code = self.word(frame, layout.code)? & !3;
                let offset = match layout.instruction {
                    Instruction::Index { at, unit } => {
                        // Such a frame is an object. Once freed, its caller is the next free one.
                        self.word(frame, layout::REFERENCES).filter(|&count| count > 0)?;
                        i64::from(self.int(frame, at)?) * unit
                    }
                    Instruction::Pointer { at, first } => {
                        self.word(frame, at)?.wrapping_sub(code).wrapping_sub(first) as i64
                    }
                };
                frames.push(Frame { code, offset });
            }
            frame = self.word(frame, layout.caller)?;
        }
        // A generator that has yielded meanwhile no longer knows its caller.
        let outermost = frames.last().filter(|_| frame == 0);
        let flags = outermost.map_or(Some(0), |it| self.int(it.code, layout.flags))?;
        (flags & layout::YIELDS == 0).then_some(frames)
    }

    /// What `name` makes of each frame's line, innermost first. An import stands as one frame, up
    /// to where it runs the user's code again: the rest is long, and never the user's to change.
    pub fn lines<T>(
        &mut self,
        frames: &[Frame],
        mut name: impl FnMut(Line<'_>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let (mut file, mut function, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        // Nested imports go through the same few functions, and reading one takes system calls.
        let (mut is_importing, mut skipped) = (false, Vec::new());
        for frame in frames.iter().rev() {
            if is_importing && skipped.contains(&frame.code) {
                continue;
            }
            let owner = self.file(frame.code, &mut file)?;
            if is_importing && owner != Owner::User {
                skipped.push(frame.code);
                continue;
            }
            is_importing = owner == Owner::Import;
            // The interpreter makes up code with no lines, as for the end of an `__init__`.
            if let line @ 1.. = self.line(*frame, &mut function)? {
                lines.push(name(Line { file: &file, function: &function, line, owner })?);
            }
        }
        lines.reverse();
        Some(lines)
    }

    fn file(&mut self, code: u64, file: &mut Vec<u8>) -> Option<Owner> {
        (self.word(code, layout::TYPE)? == self.interpreter.code_type).then_some(())?;
        self.text(code, self.layout.file, file)?;
        Some(Owner::of(file))
    }

    fn line(&mut self, Frame { code, offset }: Frame, function: &mut Vec<u8>) -> Option<u32> {
        let (at, form) = self.layout.lines;
        let (first, table) = (self.int(code, self.layout.first_line)?, self.word(code, at)?);
        if first == 0 {
            return Some(0);
        }
        self.text(code, self.layout.name, function)?;
        let length = self.word(table, layout::LENGTH).filter(|&it| it <= LONGEST_TABLE)?;
        let mut bytes = (0..length).map(|at| self.byte(table, layout::BYTES + at));
        let mut is_whole = true;
        let table = std::iter::from_fn(|| bytes.next().inspect(|it| is_whole &= it.is_some())?);
        let further = form.lines_to(offset, table).filter(|_| is_whole)?;
        u32::try_from(i64::from(first) + further).ok()
    }

    /// The `str` that a field points to, as the file system would have it.
    fn text(&mut self, object: u64, field: u64, into: &mut Vec<u8>) -> Option<()> {
        let text = self.word(object, field)?;
        let length = self.word(text, layout::LENGTH).filter(|&it| it <= LONGEST_TEXT)?;
        let state = self.byte(text, layout::TEXT_STATE)?;
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 32 != 0, state & 64 != 0);
        (is_compact && matches!(width, 1 | 2 | 4)).then_some(())?;
        let (start, width) = (self.layout.characters[usize::from(!is_ascii)], u64::from(width));
        into.clear();
        for at in (0..length).map(|index| start + index * width) {
            let byte = |code, more| Some(code << 8 | u32::from(self.byte(text, at + more)?));
            match (0..width).rev().try_fold(0, byte)? {
                // Python keeps the bytes of a path that are no UTF-8 as these surrogates.
                code @ (0..0x80 | 0xdc80..0xdd00) => into.push(code as u8),
                code => into.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        Some(())
    }

    fn field(&mut self, object: u64, offset: Offset) -> Option<u64> {
        let at = match offset {
            Offset::Fixed(at) => at,
            Offset::Published(at) => self.word(self.interpreter.runtime, at)?,
        };
        self.word(object, at)
    }

    fn word(&mut self, object: u64, at: u64) -> Option<u64> {
        self.bytes(object, at).map(u64::from_le_bytes)
    }

    fn int(&mut self, object: u64, at: u64) -> Option<i32> {
        self.bytes(object, at).map(i32::from_le_bytes)
    }

    fn byte(&mut self, object: u64, at: u64) -> Option<u8> {
        self.bytes(object, at).map(u8::from_le_bytes)
    }

    /// A field is aligned, and so lies within one block.
    #[inline]
    fn bytes<const N: usize>(&mut self, object: u64, at: u64) -> Option<[u8; N]> {
        let address = object.checked_add(at).filter(|_| object >= BLOCK as u64)?;
        let (number, within) = (address / BLOCK as u64, address as usize % BLOCK);
        let (held, block) = &mut self.blocks[number as usize % BLOCKS];
        if *held != number {
            *held = 0;
            (self.copy)(number * BLOCK as u64, block).then(|| *held = number)?;
        }
        block[within..].first_chunk().copied()
    }
}
