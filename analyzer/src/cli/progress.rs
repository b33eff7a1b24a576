//! A progress bar for long work, on a terminal only.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Quick work shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const REFRESH: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

/// Does `work`. Meanwhile `share` tells how much of it is done, if that can be told.
pub fn show<T>(
    label: &'static str,
    share: impl Fn() -> Option<f64> + Send,
    work: impl FnOnce() -> T,
) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        // If no thread can be had, the work goes on without a bar.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let busy_after = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if !busy_after(DELAY) {
                return;
            }
            let template = match share() {
                Some(_) => "{msg} [{bar:30}] {percent}% {elapsed}",
                None => "{msg} {spinner} {elapsed}",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let style = style.progress_chars("=> ").tick_chars("|/-\\ ");
            let bar = ProgressBar::new(STEPS).with_style(style).with_message(label);
            while busy_after(REFRESH) {
                bar.set_position((share().unwrap_or(0.0) * STEPS as f64) as u64);
                bar.tick();
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}

/// The same for work that counts its own steps.
pub fn count<T>(label: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let steps = ProgressBar::hidden();
    let share = || Some(steps.position() as f64 / steps.length().unwrap_or(0).max(1) as f64);
    show(label, share, || work(&steps))
}
