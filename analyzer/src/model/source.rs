//! The seam between a run and the place where its calls are kept.

use super::{Event, ProcessId, Profile, Repeats, Row, Scope};

/// Receives the calls of one process. Any `FnMut(&Event, &[Scope])` is one that ignores rows.
pub trait Sink {
    /// A call finished. `inside` lists the calls open around it, outermost first.
    ///
    /// A thread's events come in the order in which they ended, so a call comes after those made
    /// inside it. Threads take turns in long stretches, in no order of time.
    fn event(&mut self, event: &Event, inside: &[Scope]);

    fn row(&mut self, _row: &Row) {}

    /// Stands for several calls of [`Self::event`].
    #[doc(hidden)]
    fn repeats(&mut self, repeats: Repeats) {
        repeats.for_each(|event| self.event(&event, &[]));
    }
}

impl<F: FnMut(&Event, &[Scope])> Sink for F {
    #[inline(always)]
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        self(event, inside);
    }
}

/// Gives a process's calls, any number of times and from any thread.
pub trait Source: Send + Sync {
    /// Fails only if the file has changed or gone since it was opened.
    fn stream(&self, process: ProcessId, sink: &mut dyn Sink) -> std::io::Result<()>;

    /// The samples of a process, whatever the filter.
    fn profile(&self, _process: ProcessId) -> Profile {
        Profile::default()
    }
}

/// The calls of one process, held in memory. A `Vec` of them, one for each process, is a [`Source`].
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub events: Vec<(Event, Vec<Scope>)>,
    pub rows: Vec<Row>,
    pub profile: Profile,
}

impl Source for Vec<Recorded> {
    fn stream(&self, process: ProcessId, sink: &mut dyn Sink) -> std::io::Result<()> {
        if let Some(recorded) = self.get(process.index()) {
            for (event, inside) in &recorded.events {
                sink.event(event, inside);
            }
            recorded.rows.iter().for_each(|row| sink.row(row));
        }
        Ok(())
    }

    fn profile(&self, process: ProcessId) -> Profile {
        self.get(process.index()).map(|recorded| recorded.profile.clone()).unwrap_or_default()
    }
}
