//! Compiles the C, C++ and Fortran programs of the tests, once for each MPI and set of flags.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::lock::{self, Cores};
use crate::{Mpi, product};

/// A source file and the way to compile it.
#[derive(Clone, Debug, Hash)]
pub struct Program {
    source: PathBuf,
    mpi: Option<Mpi>,
    compiler: Option<String>,
    flags: Vec<String>,
}

impl Program {
    /// `source` is absolute or relative to `tests/`; its ending chooses the language.
    pub fn new(source: impl AsRef<Path>) -> Self {
        Self {
            source: product::root().join("tests").join(source),
            mpi: None,
            compiler: None,
            flags: Vec::new(),
        }
    }

    /// Compiles with this MPI's wrapper.
    pub fn mpi(mut self, mpi: Mpi) -> Self {
        self.mpi = Some(mpi);
        self
    }

    /// Compiles with another command, such as `h5pcc.mpich`.
    pub fn compiler(mut self, compiler: impl Into<String>) -> Self {
        self.compiler = Some(compiler.into());
        self
    }

    /// Adds flags after `-O2 -g -pthread SOURCE`, so they may name libraries or another `-O`.
    pub fn flags<S: Into<String>>(mut self, flags: impl IntoIterator<Item = S>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Makes a shared library, to preload or to link.
    pub fn shared(self) -> Self {
        self.flags(["-shared", "-fPIC"])
    }

    /// The compiled file. It is kept in the target folder until its inputs change.
    pub fn build(&self) -> PathBuf {
        let key = format!("{:016x}", self.fingerprint());
        let folder = product::target_dir().join("test-programs").join(&key);
        let mut output = folder.join(self.source.file_stem().expect("the source has a name"));
        if self.flags.iter().any(|flag| flag == "-shared") {
            output.set_extension("so");
        }
        let _cores = Cores::claim(false);
        let _only_builder = lock::exclusive(&key);
        let done = folder.join(".done");
        if !done.exists() {
            fs::create_dir_all(&folder).expect("the target folder is writable");
            let mut command = Command::new(self.command());
            // Fortran modules and wrappers' object files land in the current folder.
            command.current_dir(&folder).args(["-O2", "-g", "-pthread"]);
            command.arg(&self.source).args(&self.flags).arg("-o").arg(&output);
            product::build(command);
            fs::write(done, "").expect("the target folder is writable");
        }
        output
    }

    fn command(&self) -> String {
        if let Some(compiler) = &self.compiler {
            return compiler.clone();
        }
        let (serial, parallel) = match self.source.extension().and_then(|end| end.to_str()) {
            Some("c") => ("gcc", "mpicc"),
            Some("cpp") => ("g++", "mpicxx"),
            Some("f90" | "F90" | "f") => ("gfortran", "mpifort"),
            _ => panic!("no compiler is known for {}", self.source.display()),
        };
        self.mpi.map_or_else(|| serial.into(), |mpi| mpi.tool(parallel))
    }

    /// Covers the source, the headers beside it, and the files and `-I` folders among the flags.
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let source = fs::read(&self.source);
        source
            .unwrap_or_else(|error| panic!("{}: {error}", self.source.display()))
            .hash(&mut hasher);
        let included = self.flags.iter().filter_map(|flag| flag.strip_prefix("-I"));
        let folders = included.map(Path::new).chain(self.source.parent());
        let mut inputs: Vec<PathBuf> = folders
            .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten())
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|end| end == "h"))
            .chain(self.flags.iter().map(PathBuf::from))
            .collect();
        inputs.sort();
        for input in inputs {
            fs::read(input).ok().hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Checks that the `source` of a report is the first line of this program that holds `words`.
    #[track_caller]
    pub fn expect_line(&self, source: &serde_json::Value, words: &str) {
        let text = fs::read_to_string(&self.source).expect("the source can be read");
        let line = text.lines().position(|line| line.contains(words)).expect("it has the words");
        let file = source["file"].as_str().map(Path::new).and_then(Path::file_name);
        let expected = (self.source.file_name(), Some(line as u64 + 1));
        assert_eq!((file, source["line"].as_u64()), expected, "{source}");
    }
}
