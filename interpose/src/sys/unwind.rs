//! Walks the thread's stack by the modules' unwind tables.
//!
//! `backtrace` and libgcc's unwinder take locks and call `malloc`, and trust every address. This
//! does neither, so it may run in a signal handler, and at worst it stops early.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Pointer, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

use super::arch::{FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER};
use super::modules::{self, Module};

const PAGE: usize = 4096;
/// Arm keeps a signature in the bits above these.
const ADDRESS_BITS: usize = (1 << 48) - 1;

/// What is needed of a frame to find its caller's.
#[derive(Clone, Copy)]
pub struct Registers {
    pub program: usize,
    pub stack: usize,
    pub frame: usize,
}

/// Small enough for a chunk of our allocator.
struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

/// Asks the kernel, which reads the signal set before it refuses the meaningless first argument.
pub fn is_readable(address: usize) -> bool {
    super::keeping_errno(|| {
        // SAFETY: the call only reads eight bytes, and changes nothing.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1_isize, address, 0_usize, 8_usize) };
        address != 0 && super::errno() == libc::EINVAL
    })
}

/// The frames from one that is still on the stack outwards: each a module and an address in it.
pub struct Walk {
    next: Option<Registers>,
    context: Box<UnwindContext<usize, Storage>>,
    checked_page: usize,
}

impl Walk {
    pub fn from(registers: Registers) -> Self {
        let context = Box::new(UnwindContext::new_in());
        Self { next: Some(registers), context, checked_page: registers.stack / PAGE }
    }

    fn word(&mut self, address: usize) -> Option<usize> {
        if !address.is_multiple_of(8)
            || address / PAGE != self.checked_page && !is_readable(address)
        {
            return None;
        }
        self.checked_page = address / PAGE;
        // SAFETY: it is aligned, and its page can be read.
        Some(unsafe { (address as *const usize).read_volatile() })
    }

    /// Gives up at a signal's frame and at a realigned one, which take DWARF expressions.
    fn caller(&mut self, module: &Module, from: Registers) -> Option<Registers> {
        let index = module.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.as_ptr() as u64);
        let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
        let Pointer::Direct(start) = index.eh_frame_ptr() else { return None };
        let mut tables = EhFrame::new(module.bytes_from(start as usize)?, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            tables.set_vendor(gimli::Vendor::AArch64);
        }
        // A return address may already belong to the next function.
        let (bases, inside) = (bases.set_eh_frame(start), from.program as u64 - 1);
        let row = index.table()?.unwind_info_for_address(
            &tables,
            &bases,
            &mut *self.context,
            inside,
            EhFrame::cie_from_offset,
        );
        let row = row.ok()?;
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let base = match register.0 {
            STACK_POINTER => from.stack,
            FRAME_POINTER => from.frame,
            _ => return None,
        };
        let stack = base.checked_add_signed(offset as isize).filter(|&at| at > from.stack)?;
        let [program, frame] = [RETURN_ADDRESS, FRAME_POINTER].map(|saved| {
            let Some(RegisterRule::Offset(by)) = row.register(Register(saved)) else { return None };
            stack.checked_add_signed(by as isize)
        });
        let frame = frame.map_or(Some(from.frame), |at| self.word(at))?;
        Some(Registers { program: self.word(program?)? & ADDRESS_BITS, stack, frame })
    }
}

impl Iterator for Walk {
    type Item = (Module, usize);

    fn next(&mut self) -> Option<Self::Item> {
        let registers = self.next.take()?;
        let module = modules::running(registers.program.checked_sub(1)?)?;
        self.next = self.caller(&module, registers);
        Some((module, registers.program))
    }
}

impl Registers {
    /// Those of the function that this is written in, good until it returns.
    #[inline(always)]
    pub fn here() -> Self {
        let mut words = [0; 3];
        // SAFETY: it only fills `words`.
        unsafe { super::arch::caller_registers(&mut words) };
        let [program, stack, frame] = words;
        Self { program, stack, frame }
    }
}
