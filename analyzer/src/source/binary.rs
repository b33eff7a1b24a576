//! Looks addresses up in one binary, once it is known to be the one that ran.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use iotrace_format::secrets;
use iotrace_format::symbols::{Line, Lines};
use object::{Object, ReadCache};

use super::symbols::demangled;
use crate::model::program::Module;
use crate::text;

pub struct Binary(Loader);

fn build_id(path: &Path) -> Option<Vec<u8>> {
    let data = ReadCache::new(File::open(path).ok()?);
    Some(object::File::parse(&data).ok()?.build_id().ok()??.to_vec())
}

/// Where `objcopy --only-keep-debug` and distributions put a binary's debug information.
fn debug_files(path: &Path, build_id: &[u8]) -> [PathBuf; 2] {
    let hex: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = hex.split_at(hex.len().min(2));
    let mut beside = path.as_os_str().to_owned();
    beside.push(".debug");
    [beside.into(), format!("/usr/lib/debug/.build-id/{folder}/{name}.debug").into()]
}

/// The files that still hold a module as it ran: at least one of the two.
pub struct Files {
    pub binary: Option<PathBuf>,
    pub debug: Option<PathBuf>,
}

impl Files {
    /// Fails with a clause that says why there will be no line.
    pub fn find(module: &Module) -> Result<Self, String> {
        let path = Path::new(OsStr::from_bytes(&module.path));
        let debug = debug_files(path, &module.build_id).into_iter().find(|it| is_same(it, module));
        match check(path, module) {
            Err(why) if debug.is_none() => Err(why),
            checked => Ok(Self { binary: checked.ok().map(|()| path.into()), debug }),
        }
    }
}

fn is_same(path: &Path, module: &Module) -> bool {
    path.is_file() && build_id(path).as_ref() == Some(&module.build_id)
}

fn check(path: &Path, module: &Module) -> Result<(), String> {
    let status = path.metadata().ok().filter(|status| status.is_file());
    let status = status.ok_or("the binary is missing")?;
    File::open(path).map_err(|error| format!("the binary cannot be read: {}", error.kind()))?;
    if module.build_id.is_empty() && module.stamp != Some((status.len(), status.mtime())) {
        Err("the binary has no build id, and has changed since the run".into())
    } else if !module.build_id.is_empty() && !is_same(path, module) {
        Err("the binary was rebuilt since the run: its build id differs".into())
    } else {
        Ok(())
    }
}

impl Binary {
    /// Fails with a clause that says why there will be no line.
    pub fn open(module: &Module) -> Result<Self, String> {
        let Files { binary, debug } = Files::find(module)?;
        let loader = Loader::new(debug.or(binary).unwrap_or_default());
        loader.map(Self).map_err(|_| "the binary's debug information cannot be read".into())
    }

    pub fn lines(&self, return_address: u64) -> Lines {
        let mut inlined = Vec::new();
        // The call is the instruction before.
        if let Ok(mut frames) = self.0.find_frames(return_address.saturating_sub(1)) {
            while let Ok(Some(frame)) = frames.next() {
                if let Some((file, line)) = frame.location.and_then(|at| at.file.zip(at.line)) {
                    let function = frame
                        .function
                        .and_then(|name| Some(demangled(&name.raw_name().ok()?).into()));
                    let file = text::decode(&secrets::mask_name(file.as_bytes(), || true)).into();
                    inlined.push(Line { function, file, line });
                }
            }
        }
        Lines { inlined, is_stripped: self.0.get_section_range(b".symtab").is_none() }
    }
}
