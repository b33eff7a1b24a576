//! Streams a run's calls through its filter.

use std::sync::atomic::Ordering::Relaxed;

use super::{Event, File, FileId, Filter, Nanos, ProcessId, Row, Run, Scope, Sink, Source};

impl Run {
    pub fn set_source(&mut self, source: impl Source + 'static) {
        self.source = Some(Box::new(source));
    }

    /// Narrows what [`Run::stream`] gives. Set it once the files and processes are complete.
    pub fn set_filter(&mut self, filter: Filter) {
        let matches = |file: &File| filter.files.iter().any(|pattern| pattern.matches(&file.path));
        self.kept_files =
            (!filter.files.is_empty()).then(|| self.files.iter().map(matches).collect());
        self.filter = filter;
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// Keeps the files that the filter chose, and forgets by what patterns.
    pub(crate) fn hide_file_patterns(&mut self) {
        self.filter.files.iter_mut().for_each(super::PathPattern::hide);
    }

    /// Why a stream ended early, if one did.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Gives `sink` the calls of `process` that pass the filter.
    pub fn stream(&self, process: ProcessId, sink: &mut impl Sink) {
        match (self.keeps_process(process), self.filter.narrows_calls()) {
            (true, true) => self.stream_unfiltered(process, &mut Filtered { run: self, sink }),
            (true, false) => self.stream_unfiltered(process, sink),
            (false, _) => {}
        }
    }

    /// Gives `sink` all calls of `process`, as matching collectives across ranks needs.
    pub fn stream_unfiltered(&self, process: ProcessId, sink: &mut impl Sink) {
        if let Some(Err(error)) = self.source.as_ref().map(|it| it.stream(process, sink)) {
            self.failure.get_or_init(|| {
                let path = self.path.display();
                format!("Totals are too low: {path} could not be read again ({error}).")
            });
        }
        self.streamed.fetch_add(self.process(process).events + 1, Relaxed);
    }

    /// The samples of `process`, whatever the filter.
    pub fn profile(&self, process: ProcessId) -> super::Profile {
        self.source.as_ref().map(|it| it.profile(process)).unwrap_or_default()
    }

    /// How many times over the run has been streamed so far, for a progress bar.
    pub fn passes(&self) -> f64 {
        let all: u64 = self.processes.iter().map(|process| process.events + 1).sum();
        self.streamed.load(Relaxed) as f64 / all.max(1) as f64
    }

    /// Whether the filter lets this process through.
    pub fn keeps_process(&self, process: ProcessId) -> bool {
        let process = self.process(process);
        let ranks = self.filter.ranks.as_ref();
        ranks.is_none_or(|ranks| self.rank_of(process).is_some_and(|at| ranks.contains(at)))
    }

    /// Whether the filter lets a call on `file` that began at `start` through.
    #[inline(always)]
    pub fn keeps_call(&self, file: Option<FileId>, start: Nanos) -> bool {
        let Filter { from, to, .. } = self.filter;
        from.is_none_or(|from| start >= from)
            && to.is_none_or(|to| start < to)
            && file.map_or(self.kept_files.is_none(), |file| self.keeps_file(file))
    }

    /// Whether the filter lets this file through.
    #[inline(always)]
    pub fn keeps_file(&self, file: FileId) -> bool {
        self.kept_files.as_ref().is_none_or(|kept| kept[file.index()])
    }

    /// The part of the run that the filter lets through.
    pub fn window(&self) -> std::ops::Range<Nanos> {
        let end = self.filter.to.unwrap_or(Nanos::MAX).min(self.duration);
        self.filter.from.unwrap_or(0).min(end)..end
    }

    pub(crate) fn span(&self) -> super::Span {
        super::Span::new(self.window().start, self.window().end)
    }
}

struct Filtered<'a, S> {
    run: &'a Run,
    sink: &'a mut S,
}

impl<S: Sink> Sink for Filtered<'_, S> {
    #[inline(always)]
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        // A summary of folded calls has no file of its own.
        let file = event.file.or_else(|| inside.last()?.file);
        if self.run.keeps_call(file, event.start) {
            self.sink.event(event, inside);
        }
    }

    fn row(&mut self, row: &Row) {
        if self.run.keeps_call(row.file, row.first) {
            self.sink.row(row);
        }
    }
}
