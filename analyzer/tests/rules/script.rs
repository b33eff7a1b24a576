//! Scripts what each rank of a run did. All times are in microseconds.

use std::collections::HashMap;

use iotrace::model::*;
use iotrace::report::{Finding, Report};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const MS: u64 = 1000;
pub const WORLD: Object = Object::Communicator(CommId(0));

pub struct Script {
    pub run: Run,
    pub recorded: Vec<Recorded>,
    /// Where each rank has got to.
    pub now: Vec<u64>,
    sequences: HashMap<(usize, Object), u64>,
}

/// One call, with those made inside it.
#[derive(Clone)]
pub struct Step {
    event: Event,
    micros: u64,
    /// Each with its start within the call.
    inner: Vec<(u64, Step)>,
}

pub fn step(call: Call, object: Object, bytes: u64, micros: u64) -> Step {
    Step { event: Event { call, object, bytes, ..Event::default() }, micros, inner: Vec::new() }
}

impl Step {
    pub fn at(mut self, offset: u64) -> Self {
        self.event.offset = Some(offset);
        self
    }

    pub fn failing(mut self) -> Self {
        self.event.error = 2;
        self
    }

    pub fn aux(mut self, aux: u64) -> Self {
        self.event.aux = aux;
        self
    }

    pub fn with(mut self, after: u64, inner: Step) -> Self {
        self.inner.push((after, inner));
        self
    }
}

impl Script {
    /// Ranks of MPICH on one host with a core for each.
    pub fn new(ranks: u32) -> Self {
        let mut run = Run::traced();
        run.world_size = ranks;
        run.mpi_library = Some("MPICH Version: 4.0.2".into());
        run.hosts = vec![Host { name: "node0".into(), cores: ranks, ..Host::default() }];
        run.communicators = vec![Communicator::world(ranks)];
        let process = |rank| Process { rank: Some(Rank(rank)), ..Process::default() };
        run.processes = (0..ranks).map(process).collect();
        let (recorded, now) = (vec![Recorded::default(); ranks as usize], vec![0; ranks as usize]);
        Self { run, recorded, now, sequences: HashMap::new() }
    }

    pub fn on_hosts(mut self, hosts: usize) -> Self {
        let host = |at| Host { name: format!("node{at}").into(), cores: 64, ..Host::default() };
        self.run.hosts = (0..hosts).map(host).collect();
        let each = self.now.len() / hosts;
        for (rank, process) in self.run.processes.iter_mut().enumerate() {
            process.host = HostId::at(rank / each);
        }
        self
    }

    pub fn ranks(&self) -> std::ops::Range<usize> {
        0..self.now.len()
    }

    pub fn file(&mut self, name: &str) -> Object {
        self.run.files.push(File { path: format!("/data/{name}").into(), ..File::default() });
        Object::File(FileId::at(self.run.files.len() - 1))
    }

    /// The file as POSIX sees it, and as the world opened it.
    pub fn shared_file(&mut self, name: &str) -> (Object, Object) {
        self.file_of_group(name, CommId(0))
    }

    pub fn file_of_group(&mut self, name: &str, group: CommId) -> (Object, Object) {
        let (plain, file) = (self.file(name), FileId::at(self.run.files.len() - 1));
        self.run.mpi_files.push(MpiFile { file, communicator: Some(group), ..MpiFile::default() });
        (plain, Object::MpiFile(MpiFileId::at(self.run.mpi_files.len() - 1)))
    }

    pub fn compute(&mut self, rank: usize, micros: u64) {
        self.now[rank] += micros;
    }

    pub fn does(&mut self, rank: usize, mut step: Step) {
        if step.event.call.is_collective() && step.event.aux == 0 {
            let sequence = self.sequences.entry((rank, step.event.object)).or_default();
            *sequence += 1;
            step.event.aux = *sequence;
        }
        self.record(rank, self.now[rank], &step, &[]);
        self.now[rank] += step.micros;
    }

    /// All ranks enter when they are ready. `after` is what each does from the last entry on.
    pub fn together(&mut self, after: impl Fn(usize) -> Step) {
        self.among(self.ranks(), after);
    }

    pub fn among(&mut self, ranks: std::ops::Range<usize>, after: impl Fn(usize) -> Step) {
        let last = *self.now[ranks.clone()].iter().max().unwrap();
        for rank in ranks {
            let (mut step, wait) = (after(rank), last - self.now[rank]);
            step.micros += wait;
            step.inner.iter_mut().for_each(|inner| inner.0 += wait);
            self.does(rank, step);
        }
    }

    /// A rank receives a message that another sends from where it has got to.
    pub fn waits_for(&mut self, rank: usize, sender: usize) {
        let (aux, offset) = iotrace_format::event::pack_peers(&[sender as u32]);
        let wait = self.now[sender].saturating_sub(self.now[rank]) + 1;
        let mut receive = step(Call::MpiRecv, WORLD, 8, wait).aux(aux);
        receive.event.offset = Some(offset).filter(|&offset| offset != u64::MAX);
        self.does(rank, receive);
    }

    pub fn barrier(&mut self) {
        self.together(|_| step(Call::MpiBarrier, WORLD, 0, 10));
    }

    pub fn record(&mut self, rank: usize, start: u64, step: &Step, inside: &[Scope]) {
        let Event { call, object, aux, .. } = step.event;
        let file = match object {
            Object::File(file) => Some(file),
            Object::MpiFile(id) => Some(self.run.mpi_file(id).file),
            _ => None,
        };
        let scope = Scope { call, object, file, start: start * 1000, aux };
        for (after, inner) in &step.inner {
            self.record(rank, start + after, inner, &[inside, &[scope]].concat());
        }
        let event =
            Event { file, start: scope.start, end: (start + step.micros) * 1000, ..step.event };
        self.recorded[rank].events.push((event, inside.to_vec()));
    }

    pub fn finish(mut self) -> Run {
        self.run.duration = self.now.iter().max().unwrap() * 1000;
        for ((process, recorded), now) in
            self.run.processes.iter_mut().zip(&self.recorded).zip(&self.now)
        {
            (process.known_until, process.events) = (now * 1000, recorded.events.len() as u64);
        }
        self.run.set_source(self.recorded);
        self.run
    }

    pub fn report(self) -> Report {
        iotrace::analyze(&self.finish())
    }

    /// The finding that holds nearly all of the loss. It must be of `rule`, blame `ranks`, and come
    /// within 3% of the `seconds` that its advice would save.
    #[track_caller]
    pub fn finds(self, rule: &str, seconds: f64, ranks: &[u32]) -> Finding {
        let mut findings = self.report().findings;
        findings.retain(|found| found.seconds > seconds / 10.0);
        assert_eq!(
            Vec::from_iter(findings.iter().map(|found| found.rule)),
            [rule],
            "{findings:#?}"
        );
        assert!(
            (findings[0].seconds / seconds - 1.0).abs() < 0.03,
            "not {seconds} s: {findings:#?}"
        );
        assert_eq!(findings[0].ranks, ranks);
        findings.remove(0)
    }

    #[track_caller]
    pub fn finds_nothing(self) {
        assert_eq!(self.report().findings, []);
    }
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
}
