//! Moves blocks from a spool to the trace, within the budget and without hanging the job.
//!
//! ```text
//! spool -> outbox -> letter -> sender -+- relay, under `iotrace run` -+-> output -> trace
//!                                      +- errand ---------------------+
//! ```

pub mod letter;
pub mod outbox;
pub mod output;
pub mod patience;
pub mod place;
pub mod relay;
mod renamed;
pub mod sender;
pub mod serve;
pub mod sweep;

use crate::settings::Settings;
use crate::sys::signals::Blocked;
use relay::Relay;
use sweep::Duty;

/// Sweeps the spool folder, or has the relay do so. Gives the best place for spools, if that is
/// there already.
pub fn tidy(settings: &Settings, signals: &Blocked, duty: Duty) -> Option<Vec<u8>> {
    let Some(relay) = Relay::find(settings) else { return sweep::sweep(settings, signals, duty) };
    if relay.is_stuck() {
        return sweep::sweep(settings, signals, Duty::Bound);
    }
    relay.ask_to_sweep(signals, duty);
    Some(relay.folder().to_vec())
}
