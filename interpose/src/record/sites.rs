//! Notes the stack on which a call was made. The analyzer turns it into a source line.

use iotrace_format::note::{self, Note};
use iotrace_format::{Call, ObjectId};

use super::objects::{self, Quota};
use crate::files::paths;
use crate::process::Session;
use crate::sys::modules::Module;
use crate::sys::signals::Blocked;
use crate::sys::unwind::{Registers, Walk};
use crate::sys::{file, stack, thread};

/// Enough to get past NetCDF, HDF5's bindings or a language's runtime.
const FRAMES: usize = 20;

static STACKS: Quota = Quota::new(1 << 10);
static SITES: Quota = Quota::new(1 << 13);

#[cold]
#[inline(never)]
pub fn sample(session: &'static Session, call: Call, object: ObjectId) {
    if object == ObjectId::NONE || thread::current().is_vfork_child() {
        return;
    }
    let registers = Registers::here();
    stack::on_spare(&Blocked::new(), || {
        let Some(stack) = stack_id(session, registers) else { return };
        let note = |samples| Note::Site { stack, object, call: call.code(), samples };
        let Some(site) = SITES.intern(session, &("site", stack, object, call), |_| note(1)) else {
            return;
        };
        let samples = objects::count_use(session, site);
        if samples > 1 && samples.is_power_of_two() {
            super::note(session, &note(samples));
        }
    });
}

fn stack_id(session: &'static Session, registers: Registers) -> Option<ObjectId> {
    let mut walk = Walk::from(registers);
    let (ours, _) = walk.next()?;
    let mut frames = Vec::with_capacity(FRAMES);
    frames
        .extend(walk.take(2 * FRAMES).filter(|(module, _)| module.bias != ours.bias).take(FRAMES));
    let addresses = Vec::from_iter(frames.iter().map(|&(_, address)| address));
    frames.first()?;
    STACKS.intern(session, &("stack", addresses), |id| {
        let place = |(module, address): &(Module, usize)| {
            (module_id(session, module), address.wrapping_sub(module.bias) as u64)
        };
        Note::Stack { id, frames: frames.iter().map(place).collect() }
    })
}

fn module_id(session: &'static Session, module: &Module) -> ObjectId {
    objects::intern(session, &("module", module.bias, module.name), |id| {
        let path = match module.name.to_bytes() {
            b"" => file::read_link("/proc/self/exe"),
            name => paths::resolve(libc::AT_FDCWD, name, true),
        };
        let (path, build_id) = (path.unwrap_or_default(), module.build_id());
        let status = build_id.is_none().then(|| rustix::fs::stat(&path[..]).ok()).flatten();
        let stamp = status.map(|status| (status.st_size as u64, status.st_mtime));
        let build_id = build_id.unwrap_or_default().to_vec();
        Note::Module { id, module: note::Module { path, build_id, stamp } }
    })
}
