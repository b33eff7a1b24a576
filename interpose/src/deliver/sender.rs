//! Sends a process's letters, one at a time: through the relay if there is one, or else on an errand.

use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;

use super::letter::Letter;
use super::output::{Output, Receipt};
use super::patience::{Awaited, Patience};
use super::relay::{Handed, Relay};
use crate::sys::errand::Errand;
use crate::sys::signals::Blocked;

pub enum Progress {
    Done(Receipt),
    /// For so long.
    UnderWay(Duration),
    /// The file system was found hung a moment ago.
    NotBegun,
}

enum Posting {
    Handed(Handed),
    /// The errand has a copy of the output, and brings it back.
    Errand(Errand<(Output, Receipt)>),
}

pub struct Sender {
    pub output: Output,
    relay: Option<Relay>,
    patience: Patience,
    under_way: Option<Posting>,
}

impl Sender {
    pub fn new(output: Output, relay: Option<Relay>, patience: Patience) -> Self {
        Self { output, relay, patience, under_way: None }
    }

    /// Whether somebody will deliver what this process leaves in its spool.
    pub fn is_relayed(&self) -> bool {
        matches!(self.under_way, Some(Posting::Handed(_)))
    }

    /// To be called with the same letter until it is done. `is_last` if the process is ending.
    pub fn send(
        &mut self,
        signals: &Blocked,
        spool: &[u8],
        letter: &Arc<Letter>,
        is_last: bool,
    ) -> Progress {
        let posting = self.under_way.take().map_or_else(|| self.begin(signals, spool, letter), Ok);
        let posting = match posting {
            Ok(posting) => posting,
            Err(progress) => return progress,
        };
        let (awaited, is_last_chance): (&dyn Awaited, _) = match &posting {
            Posting::Handed(handed) => (handed, false),
            Posting::Errand(errand) => (errand, is_last),
        };
        if !self.patience.wait(awaited, signals, is_last_chance) {
            let age = awaited.age();
            self.under_way = Some(posting);
            return Progress::UnderWay(age);
        }
        match posting {
            // What a relay wrote before it died may be written again.
            Posting::Handed(handed) => handed
                .receipt()
                .map_or_else(|| self.send(signals, spool, letter, is_last), Progress::Done),
            Posting::Errand(errand) => {
                errand.finish(signals).map_or(Progress::NotBegun, |(output, receipt)| {
                    self.output = output;
                    Progress::Done(receipt)
                })
            }
        }
    }

    fn begin(
        &mut self,
        signals: &Blocked,
        spool: &[u8],
        letter: &Arc<Letter>,
    ) -> Result<Posting, Progress> {
        self.patience.may_try().then_some(()).ok_or(Progress::NotBegun)?;
        match self.relay.as_ref().map(|relay| relay.hand(signals, spool, letter)) {
            Some(Ok(handed)) => Ok(Posting::Handed(handed)),
            Some(Err(Errno::AGAIN)) => Err(Progress::NotBegun),
            Some(Err(error @ (Errno::MFILE | Errno::NFILE))) => Err(Progress::Done(Receipt {
                result: Err(error.into()),
                is_first_host: false,
                took: Duration::ZERO,
            })),
            _ => {
                let (mut output, letter) = (self.output.clone(), letter.clone());
                Ok(Posting::Errand(Errand::start(signals, move |signals| {
                    let receipt = output.post(signals, &[&letter]);
                    (output, receipt)
                })))
            }
        }
    }
}

impl Awaited for Handed {
    fn age(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&self, limit: Duration) -> bool {
        self.wait(limit)
    }
}
